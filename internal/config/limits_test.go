package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAFileThatIsTooLargeIsRefused(t *testing.T) {
	sparse := filepath.Join(t.TempDir(), "disk.img")
	if os.WriteFile(sparse, nil, 0o600) != nil || os.Truncate(sparse, 1<<30) != nil {
		t.Fatal("cannot make the file")
	}
	for _, path := range []string{sparse, "/dev/zero"} {
		if _, err := ReadText(path); err == nil || !strings.Contains(err.Error(), path+" is over 8 MiB") {
			t.Errorf("%s gives %v", path, err)
		}
	}
}

func TestCostlyYAMLIsRefusedWithFewAllocations(t *testing.T) {
	for text, want := range map[string]string{
		strings.Repeat("a: 1\n", 1000):                   `line 2: mapping key "a" already defined at line 1`,
		"a:\n" + strings.Repeat("  b: 1\n", maxKeys+1):   "line 2: a map has over 2000 keys",
		"a: [" + strings.Repeat("1,", maxItems+1) + "1]": "over 250000 keys and items",
		strings.Repeat("-\n", maxItems+1):                "over 250000 keys and items",
	} {
		for _, read := range []func([]byte) error{CheckYAML, func(text []byte) error { return DecodeYAML(text, new(map[string]map[string]int)) }} {
			var err error
			allocations := testing.AllocsPerRun(1, func() { err = read([]byte(text)) })
			if err == nil || !strings.Contains(err.Error(), want) || allocations > 50_000 {
				t.Errorf("%.20q gives %v, after %v allocations", text, err, allocations)
			}
		}
	}
}

func TestOnlyTheLongMapMayBeLong(t *testing.T) {
	var entries strings.Builder
	for i := range maxKeys + 1 {
		fmt.Fprintf(&entries, "  k%d: %[1]d\n", i)
	}
	var into struct{ Long, Other LongMap[int] }
	if err := DecodeLongYAML([]byte("long:\n"+entries.String()), &into, "long"); err != nil || len(into.Long) != maxKeys+1 || into.Long["k7"] != 7 {
		t.Errorf("got %d entries, and %v", len(into.Long), err)
	}
	for text, want := range map[string]string{
		"other:\n" + entries.String(): "over 2000 keys",
		"long: {a: 1, a: 2}":          "already defined",
		"long: {a: x}":                "is not a number",
		"long: 1":                     "is not a map",
	} {
		if err := DecodeLongYAML([]byte(text), &into, "long"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q gives %v", text, err)
		}
	}
}
