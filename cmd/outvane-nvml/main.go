//go:build cgo

// Command outvane-nvml reads NVIDIA GPUs for outvane-agent, which starts it.
package main

import (
	"flag"
	"fmt"
	"os"

	"github.com/outvane/outvane/hw/nvml"
)

const usage = `outvane-nvml reads NVIDIA GPUs for outvane-agent, which starts it by itself.

  outvane-nvml --once [--library FILE]

  --once           print what NVML says of each GPU, and exit
  --library FILE   load this in place of ` + nvml.DefaultLibrary + `

Without --once it answers each line of its input with a line of JSON.
`

func main() {
	once := flag.Bool("once", false, "")
	library := flag.String("library", nvml.DefaultLibrary, "")
	flag.Usage = func() { fmt.Fprint(os.Stderr, usage) }
	flag.Parse()
	if flag.NArg() > 0 || *library == "" {
		flag.Usage()
		os.Exit(2)
	}

	var err error
	if *once {
		err = nvml.Print(*library, os.Stdout)
	} else {
		err = nvml.Serve(*library, os.Stdin, os.Stdout)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "outvane-nvml:", err)
		os.Exit(1)
	}
}
