package topics

import (
	"cmp"
	"fmt"
	"strings"
)

// The limits on the processes and log lines that are attached to an event.
const (
	MaxProcesses    = 5
	MaxLogLines     = 20
	MaxLogLineBytes = 200
)

// Process adds up the processes of one name. Their arguments are never read.
type Process struct {
	Name        string `json:"name"`
	Count       int64  `json:"count"`
	Threads     int64  `json:"threads"`
	MemoryBytes int64  `json:"memoryBytes"`
	// CPUPercent is a share of all cores' time. It is measured only for ThermalPressure.
	CPUPercent float64 `json:"cpuPercent,omitempty"`
}

// DescribeProcesses lists the resource usage of each process, on one line.
func DescribeProcesses(processes []Process) string {
	var texts []string
	for _, p := range processes {
		facts := fmt.Sprintf("%.1f MiB", float64(p.MemoryBytes)/(1<<20))
		if p.Count > 1 {
			facts += fmt.Sprintf(", %d processes", p.Count)
		}
		if p.Threads > p.Count {
			facts += fmt.Sprintf(", %d threads", p.Threads)
		}
		if p.CPUPercent > 0 {
			facts += fmt.Sprintf(", %.3g%% CPU", p.CPUPercent)
		}
		texts = append(texts, p.Name+" ("+facts+")")
	}
	return strings.Join(texts, ", ")
}

func (e Event) validateEvidence() error {
	if len(e.Log) > MaxLogLines {
		return fmt.Errorf("log: there are more than %d lines", MaxLogLines)
	}
	err := cmp.Or(checkText("log", e.Log...), validateProcesses(e.Processes))
	if e.Workload != nil {
		err = cmp.Or(err, in("workload", e.Workload.validate()))
	}
	return err
}

func (s State) validateEvidence() error {
	err := checkItems("processes", len(s.Processes))
	for _, processes := range s.Processes {
		err = cmp.Or(err, validateProcesses(processes))
	}
	return err
}

func validateProcesses(processes []Process) (err error) {
	if len(processes) > MaxProcesses {
		return fmt.Errorf("processes: there are more than %d", MaxProcesses)
	}
	for _, p := range processes {
		err = cmp.Or(err, checkText("processes", p.Name))
	}
	return err
}
