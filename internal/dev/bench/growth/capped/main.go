// Command capped runs a program under a cap on memory, and prints its exit code, its
// time in nanoseconds and its peak RSS in KiB. Linux starts a child's peak at its
// parent's, so a large program such as the benchmark cannot measure that of a short one.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: capped BYTES PROGRAM [ARG...]")
	}
	bytes, err := strconv.ParseUint(os.Args[1], 10, 64)
	if err != nil {
		log.Fatal(err)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_DATA, &syscall.Rlimit{Cur: bytes, Max: bytes}); err != nil {
		log.Fatal(err)
	}
	cmd, start := exec.Command(os.Args[2], os.Args[3:]...), time.Now()
	cmd.Stderr = os.Stdout
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		log.Fatal(err)
	}
	fmt.Printf("\n%d %d %d", cmd.ProcessState.ExitCode(), time.Since(start), cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
}
