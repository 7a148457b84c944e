package promises

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/constant"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
)

const module = "github.com/outvane/outvane/"

type listing struct {
	ImportPath, Dir, Export string
	GoFiles                 []string
}

// listed is every package of the shipped programs, by import path.
var listed = sync.OnceValues(func() (map[string]listing, error) {
	cmd := exec.Command("go", "list", "-export", "-deps", "-json=ImportPath,Dir,Export,GoFiles",
		module+"cmd/outvane", module+"cmd/outvane-agent", module+"cmd/outvane-bridge")
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr // as they are built, so that the cache serves
	out, err := cmd.Output()
	all := map[string]listing{}
	for decoder := json.NewDecoder(bytes.NewReader(out)); err == nil && decoder.More(); {
		var l listing
		err = decoder.Decode(&l)
		all[l.ImportPath] = l
	}
	return all, err
})

var positions = token.NewFileSet()

// parse returns the files of our packages whose path is dir, or of all for "".
func parse(t *testing.T, dir string) (files []*ast.File) {
	all, err := listed()
	must(t, err)
	for path, l := range all {
		if path != module+dir && (dir != "" || !strings.HasPrefix(path, module)) {
			continue
		}
		for _, name := range l.GoFiles {
			file, err := parser.ParseFile(positions, filepath.Join(l.Dir, name), nil, 0)
			must(t, err)
			files = append(files, file)
		}
	}
	return files
}

var compiled = importer.ForCompiler(positions, "gc", func(path string) (io.ReadCloser, error) {
	all, _ := listed() // parse has checked
	return os.Open(all[path].Export)
})

// declarations returns what a package declares, exported or not.
func declarations(t *testing.T, dir string) *types.Scope {
	config := types.Config{Importer: compiled, IgnoreFuncBodies: true}
	pkg, err := config.Check(module+dir, positions, parse(t, dir), nil)
	must(t, err)
	return pkg.Scope()
}

func typeOf(t *testing.T, dir, name string) types.Type {
	t.Helper()
	object := declarations(t, dir).Lookup(name)
	if object == nil {
		t.Fatalf("%s has no type %s: if it has moved, tell this test where", dir, name)
	}
	return object.Type()
}

// text returns the value of a string constant.
func text(object types.Object) (string, bool) {
	if c, ok := object.(*types.Const); ok && c.Val().Kind() == constant.String {
		return constant.StringVal(c.Val()), true
	}
	return "", false
}

// calls yields each call in a package, with the bare name of what it calls.
func calls(t *testing.T, dir string) iter.Seq2[string, []ast.Expr] {
	return func(yield func(string, []ast.Expr) bool) {
		for _, file := range parse(t, dir) {
			for node := range ast.Preorder(file) {
				if call, ok := node.(*ast.CallExpr); ok && !yield(callee(call), call.Args) {
					return
				}
			}
		}
	}
}

func callee(call *ast.CallExpr) string {
	name := types.ExprString(call.Fun)
	return name[strings.LastIndexByte(name, '.')+1:]
}

// literals returns the quoted strings within nodes, in order.
func literals[N ast.Node](nodes ...N) (found []string) {
	for _, root := range nodes {
		for node := range ast.Preorder(root) {
			if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
				value, _ := strconv.Unquote(literal.Value) // the parser has checked it
				found = append(found, value)
			}
		}
	}
	return found
}
