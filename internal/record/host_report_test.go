package record

import (
	"go/ast"
	"go/parser"
	"go/token"
	"reflect"
	"testing"
)

// A Host has a lock, and so is copied field by field.
func TestWithReportCopiesEveryField(t *testing.T) {
	file, err := parser.ParseFile(token.NewFileSet(), "host.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	copied := map[string]bool{}
	ast.Inspect(file, func(node ast.Node) bool {
		if pair, ok := node.(*ast.KeyValueExpr); ok {
			if key, ok := pair.Key.(*ast.Ident); ok {
				copied[key.Name] = true
			}
		}
		function, ok := node.(*ast.FuncDecl)
		return !ok || function.Name.Name == "WithReport"
	})
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Host]()) {
		if field.IsExported() && !copied[field.Name] {
			t.Errorf("WithReport leaves out %s", field.Name)
		}
	}
}
