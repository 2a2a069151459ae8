package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
)

type metric struct {
	name, kind, help string
	labels           []string
}

// writeMetrics reads the source, because a scrape shows no metric that has no series yet.
func writeMetrics(p *page, root string) error {
	var metrics []metric
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && slices.Contains([]string{"e2e", "hack", ".git"}, entry.Name()) {
			return fs.SkipDir
		}
		if !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return nil
		}
		found, err := readMetrics(path)
		metrics = append(metrics, found...)
		return err
	})
	slices.SortFunc(metrics, func(a, b metric) int { return cmp.Compare(a.name, b.name) })
	p.paragraph("Each daemon serves its metrics at `/metrics` on `--metrics-address`, beside those of controller-runtime and Go.")
	p.table("Metric", "Type", "Labels", "Meaning")
	for _, m := range metrics {
		p.row(code(m.name), m.kind, code(m.labels...), prose(m.help))
	}
	return err
}

func readMetrics(path string) (metrics []metric, err error) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, path, nil, 0)
	if err != nil {
		return nil, err
	}
	for node := range ast.Preorder(file) {
		call, ok := node.(*ast.CallExpr)
		if !ok {
			continue
		}
		m, ok := declaredBy(call)
		if !ok {
			continue
		}
		if !strings.HasPrefix(m.name, "spillway_") || m.help == "" || slices.Contains(m.labels, "") {
			return nil, fmt.Errorf("%s: write a metric's whole name (spillway_...), help and labels as literals, for the manual", files.Position(call.Pos()))
		}
		metrics = append(metrics, m)
	}
	return metrics, nil
}

// declaredBy understands prometheus.NewDesc and every call that takes a prometheus.XOpts.
func declaredBy(call *ast.CallExpr) (metric, bool) {
	if types.ExprString(call.Fun) == "prometheus.NewDesc" {
		m := metric{name: literal(call.Args[0]), kind: "gauge", help: literal(call.Args[1]), labels: literals(call.Args[2])}
		if strings.HasSuffix(m.name, "_total") {
			m.kind = "counter"
		}
		return m, true
	}
	if len(call.Args) == 0 {
		return metric{}, false
	}
	options, ok := call.Args[0].(*ast.CompositeLit)
	if !ok || options.Type == nil {
		return metric{}, false
	}
	kind, inPackage := strings.CutPrefix(types.ExprString(options.Type), "prometheus.")
	kind, isOptions := strings.CutSuffix(kind, "Opts")
	m := metric{name: field(options, "Name"), kind: strings.ToLower(kind), help: field(options, "Help")}
	if strings.HasSuffix(types.ExprString(call.Fun), "Vec") {
		m.labels = literals(call.Args[len(call.Args)-1])
	}
	return m, inPackage && isOptions
}

func field(options *ast.CompositeLit, name string) string {
	for _, element := range options.Elts {
		if pair, ok := element.(*ast.KeyValueExpr); ok && types.ExprString(pair.Key) == name {
			return literal(pair.Value)
		}
	}
	return ""
}

// literals reads nil or a []string literal. What it cannot read is an empty string.
func literals(expression ast.Expr) []string {
	if types.ExprString(expression) == "nil" {
		return nil
	}
	list, ok := expression.(*ast.CompositeLit)
	if !ok {
		return []string{""}
	}
	var values []string
	for _, element := range list.Elts {
		values = append(values, literal(element))
	}
	return values
}
