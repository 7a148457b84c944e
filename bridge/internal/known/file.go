package known

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"reflect"

	"github.com/outvane/outvane/internal/input"
)

const format = 1

type file struct {
	Format  int              `json:"format"`
	Devices map[string]entry `json:"devices"`
}

// read returns the devices in the file. It renames a file that it cannot use, so that the next write does not destroy it.
func read(path string) (map[string]entry, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var f file
	if err == nil {
		err = json.Unmarshal(text, &f)
	}
	if err == nil && f.Format != format {
		err = fmt.Errorf("it has format %d, and this bridge reads %d", f.Format, format)
	}
	if err != nil {
		return nil, errors.Join(err, os.Rename(path, path+".unreadable"))
	}
	maps.DeleteFunc(f.Devices, func(name string, _ entry) bool { return input.CheckName(name) != nil })
	return f.Devices, nil
}

// write replaces the file, unless devices differs from before only in fields that are not saved.
func write(path string, before, devices map[string]entry) error {
	same := func(a, b entry) bool { return a == b || reflect.DeepEqual(a.remembered(), b.remembered()) }
	if maps.EqualFunc(before, devices, same) {
		return nil
	}
	f := file{format, map[string]entry{}}
	for name, e := range devices {
		f.Devices[name] = e.remembered()
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	next, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(next).Encode(f), next.Sync(), next.Close()); err != nil {
		return err
	}
	return os.Rename(next.Name(), path)
}

func (e entry) remembered() entry {
	if e.State != nil {
		e.State = rememberedState(e.State)
	}
	return e
}
