package main

import (
	"os"
	"testing"
)

func TestTheGeneratedFilesAreCurrent(t *testing.T) {
	files, err := generate("../../../..")
	if err != nil || len(files) == 0 {
		t.Fatal(len(files), err)
	}
	for path, want := range files {
		if got, err := os.ReadFile(path); err != nil || string(got) != want {
			t.Errorf("%s is out of date (%v): run make generate", path, err)
		}
	}
}
