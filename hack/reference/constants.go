package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strconv"
	"strings"
)

// constant is a string constant with its comment.
type constant struct {
	name, value, comment string
	block                string // the comment of the const block around it
}

func writeReasons(p *page, dir string) error {
	files, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return err
	}
	reasons, err := readConstants(files...)
	if err != nil {
		return err
	}
	p.paragraph("Every decision and refusal has one of these reasons. They appear in events, conditions, logs and metric labels.")
	for i, reason := range reasons {
		meaning, ok := strings.CutPrefix(reason.comment, reason.name+":")
		if !ok || reason.block == "" {
			return fmt.Errorf("reason %[1]s: start its comment with \"%[1]s:\", and put it in a const block with a comment", reason.name)
		}
		if i == 0 || reason.block != reasons[i-1].block {
			title, rest, _ := strings.Cut(prose(reason.block), ". ")
			p.section(strings.TrimSuffix(title, "."))
			if rest != "" {
				p.paragraph(rest)
			}
			p.table("Reason", "What happened, and what to do")
		}
		p.row(code(reason.value), prose(meaning))
	}
	return nil
}

func writeKeys(p *page, file string) error {
	keys, err := readConstants(file)
	if err != nil {
		return err
	}
	p.paragraph("The labels, annotations and taints that Spillway reads or writes.")
	p.table("Key", "Kind", "Meaning")
	for _, key := range keys {
		kind := ""
		for prefix, name := range map[string]string{"Taint": "taint", "Label": "label", "Annotation": "annotation", "Key": "annotation or label"} {
			if strings.HasPrefix(key.name, prefix) {
				kind = name
			}
		}
		meaning := strings.Replace(key.comment, key.name, "It", 1)
		p.row(code(key.value), kind, prose(strings.Replace(meaning, "It, ", "This key, ", 1)))
	}
	return nil
}

func readConstants(files ...string) ([]constant, error) {
	var constants []constant
	for _, path := range files {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		for _, declaration := range file.Decls {
			if block, ok := declaration.(*ast.GenDecl); ok && block.Tok == token.CONST {
				constants = append(constants, constantsOf(block)...)
			}
		}
	}
	for _, c := range constants {
		if c.value == "" || c.comment == "" {
			return nil, fmt.Errorf("constant %s needs a string literal and a comment, for its entry in the manual", c.name)
		}
	}
	return constants, nil
}

func constantsOf(block *ast.GenDecl) []constant {
	var constants []constant
	for _, spec := range block.Specs {
		spec, _ := spec.(*ast.ValueSpec)
		c := constant{name: spec.Names[0].Name, comment: spec.Doc.Text(), block: block.Doc.Text()}
		if !block.Lparen.IsValid() {
			c.comment, c.block = c.block, ""
		}
		if len(spec.Values) == 1 {
			c.value = literal(spec.Values[0])
		}
		constants = append(constants, c)
	}
	return constants
}

// literal is the value of a string literal or a sum of them, or else empty.
func literal(expression ast.Expr) string {
	switch e := expression.(type) {
	case *ast.BasicLit:
		value, _ := strconv.Unquote(e.Value)
		return value
	case *ast.BinaryExpr:
		if left, right := literal(e.X), literal(e.Y); left != "" && right != "" {
			return left + right
		}
	}
	return ""
}
