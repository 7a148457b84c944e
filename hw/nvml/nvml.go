//go:build cgo

// Package nvml is the body of outvane-nvml, and the only user of go-nvml.
//
// NVML can hang, and a call to a function that the library lacks ends the
// process. So this package runs in a process of its own, which package hw
// starts and watches. It is not for other programs, and its API may change:
// it lies outside internal only so that the command can import it.
package nvml

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/outvane/outvane/hw/internal/gpuwire"
)

// DefaultLibrary is the name under which the NVIDIA driver installs NVML.
const DefaultLibrary = "libnvidia-ml.so.1"

// Serve writes a line of JSON to out for each line of in. It returns when NVML
// fails, and as soon as in ends. A call into NVML may then still be running,
// and the only way to end it is to exit.
func Serve(library string, in io.Reader, out io.Writer) error {
	requests, ended := make(chan struct{}, 1), make(chan error, 2)
	go func() {
		lines := bufio.NewScanner(in)
		for lines.Scan() {
			select {
			case requests <- struct{}{}:
			default: // a request is queued already, and this goroutine must stay free to see the input end
			}
		}
		ended <- lines.Err()
	}()
	go func() {
		s, answers := &session{path: library}, json.NewEncoder(out)
		for range requests {
			a := s.readAll()
			if err := answers.Encode(a); err != nil || failure(library, a) != nil {
				ended <- errors.Join(err, failure(library, a))
				return
			}
		}
	}()
	return <-ended
}

// Print writes one reading of every GPU to out, as indented JSON. It returns an
// error if NVML is missing or broken, or if any GPU is.
func Print(library string, out io.Writer) error {
	a := (&session{path: library}).readAll()
	if err := failure(library, a); err != nil {
		return err
	}
	if len(a.GPUs) == 0 {
		return errors.New("NVML works but lists no GPU")
	}
	a.Took = 0
	pretty := json.NewEncoder(out)
	pretty.SetIndent("", "  ")
	errs := []error{pretty.Encode(a)}
	for i, g := range a.GPUs {
		if g.Fault != "" {
			errs = append(errs, fmt.Errorf("GPU %d: %s", i, g.Fault))
		}
	}
	return errors.Join(errs...)
}

func failure(library string, a gpuwire.Answer) error {
	switch {
	case a.NoLibrary:
		return fmt.Errorf("cannot load %q: install the NVIDIA driver, or name the library with --library", library)
	case a.Fault != "":
		return errors.New(a.Fault)
	}
	return nil
}
