package reason

import (
	"embed"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"strings"
	"sync"
)

// The package reads its own comments, so that the manual and the terminal cannot differ.
//
//go:embed *.go
var sources embed.FS

// Meaning returns the reason's entry in the manual, or "" for a reason that this version lacks.
func (r Reason) Meaning() string { return meanings()[r] }

var meanings = sync.OnceValue(func() map[Reason]string {
	found := map[Reason]string{}
	names, _ := fs.Glob(sources, "*.go")
	for _, name := range names {
		source, _ := sources.ReadFile(name)
		file, _ := parser.ParseFile(token.NewFileSet(), name, source, parser.ParseComments) // It has compiled.
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.ValueSpec); ok {
				if text, ok := strings.CutPrefix(spec.Doc.Text(), spec.Names[0].Name+":"); ok {
					found[Reason(spec.Names[0].Name)] = strings.Join(strings.Fields(text), " ")
				}
			}
		}
	}
	return found
})
