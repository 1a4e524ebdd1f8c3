package interop

import (
	"bytes"
	"debug/buildinfo"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/busbar-mq/busbar/interop-tests/harness"
)

const module = "github.com/busbar-mq/busbar/"

// layers lists the top folders. Each may import itself and those after it. The first two
// stand outside the product: they may use any of it, and none of it may use them.
var layers = []string{"interop-tests", "examples", "cmd", "server", "migrate", "protocols", "jms", "core", "sqlfilter", "wal"}

func layerOf(t *testing.T, pathInModule string) int {
	top, _, _ := strings.Cut(pathInModule, "/")
	layer := slices.Index(layers, top)
	if layer < 0 {
		t.Fatalf("%s has no place in the list of layers", pathInModule)
	}
	return layer
}

// Files are parsed directly, so that those for other systems are checked too.
func TestImportsPointDown(t *testing.T) {
	checked := 0
	check(t, fs.WalkDir(os.DirFS(".."), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (entry.Name()[0] == '.' || entry.Name() == "testdata"):
			return fs.SkipDir
		case path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), "../"+name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		for _, spec := range file.Imports {
			imported, err := strconv.Unquote(spec.Path.Value)
			if err != nil {
				return err
			}
			if target, ours := strings.CutPrefix(imported, module); ours {
				checked++
				if layerOf(t, target) < layerOf(t, name) {
					t.Errorf("%s imports %s, which is above it", name, target)
				}
			}
		}
		return nil
	}))
	if checked == 0 {
		t.Error("found no imports to check")
	}
}

func TestBinaryHasNoTestDependencies(t *testing.T) {
	info, err := buildinfo.ReadFile(harness.Binary())
	check(t, err)
	if len(info.Deps) == 0 {
		t.Fatal("the binary lists no dependencies")
	}
	for _, dependency := range info.Deps {
		if slices.Contains([]string{"github.com/Azure/go-amqp", "pgregory.net/rapid"}, dependency.Path) {
			t.Errorf("the binary contains %s", dependency.Path)
		}
	}
}

// Once any code can call a method by its name, the linker must keep every exported method, which adds a tenth to the binary.
// With -ldflags=-dumpdep, the first line that says ReflectMethod shows who is to blame.
func TestTheLinkerDropsUnusedMethods(t *testing.T) {
	binary, err := os.ReadFile(harness.Binary())
	check(t, err)
	if !bytes.Contains(binary, []byte("cobra.(*Command).ExecuteC")) {
		t.Fatal("the binary does not name its functions")
	}
	if unused := "cobra.(*Command).SetUsageTemplate"; bytes.Contains(binary, []byte(unused)) {
		t.Errorf("the binary contains %s, which nothing calls", unused)
	}
}
