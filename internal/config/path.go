package config

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// ExpandHome replaces a leading ~/ by the home directory. A shell does not do that after '=', in a variable or in a file.
func ExpandHome(path string) (string, error) {
	if path != "~" && !strings.HasPrefix(path, "~/") {
		return path, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("%.200q starts with ~, and HOME is not set: write the whole path", path)
	}
	return home + path[1:], nil
}

// TakesPath reports whether a flag's argument is a path, going by the back-quoted name in its usage, such as `file`.
func TakesPath(usage string) bool {
	name, _ := flag.UnquoteUsage(&flag.Flag{Usage: usage})
	return slices.Contains([]string{"file", "path", "directory", "folder", "socket"}, strings.TrimSuffix(name, "s"))
}

// pathList is a list in which each item may start with ~/.
type pathList struct{ *list }

func (l pathList) String() string {
	if l.list == nil { // the flag package prints zero values
		return ""
	}
	return l.list.String()
}

func (l pathList) Set(text string) error {
	_ = l.list.Set(text) // it cannot fail
	return l.expand()
}

func (l pathList) UnmarshalYAML(node *yaml.Node) error {
	if err := l.list.UnmarshalYAML(node); err != nil {
		return err
	}
	return l.expand()
}

func (l pathList) expand() (err error) {
	for i, path := range *l.list {
		if (*l.list)[i], err = ExpandHome(path); err != nil {
			return err
		}
	}
	return nil
}
