package main

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestTheFilesFollowTheTableOfKinds(t *testing.T) {
	for _, s := range sections {
		old, next, err := s.render("../../..")
		if err != nil {
			t.Error(err)
		} else if diff := cmp.Diff(old, next); diff != "" {
			t.Errorf("%s is out of date: run make generate\n%s", s.path, diff)
		}
	}
}

func TestAFileThatLostItsMarkerIsRefused(t *testing.T) {
	s := sections[0]
	s.before = "no such line"
	if _, _, err := s.render("../../.."); err == nil {
		t.Error("the rest of the file would be cut off")
	}
}
