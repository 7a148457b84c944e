// Package checks runs the operator's own health checks, and asks the container
// runtime for its version.
package checks

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/topics"
)

const (
	defaultTimeout = 5 * time.Second
	defaultPeriod  = 30 * time.Second
	minPeriod      = 100 * time.Millisecond

	// MaxChecks bounds the checks of a device.
	MaxChecks = 32
)

// Config is one check. It has exactly one of Command, HTTP and Socket.
type Config struct {
	// Name is the type of the check's condition.
	Name string `yaml:"name"`
	// Command is a program and its arguments. Exit status 0 passes.
	Command []string `yaml:"command" config:"path"`
	// HTTP is a URL to GET. A status from 200 to 399 passes.
	HTTP string `yaml:"http"`
	// Socket is a Unix socket's path, or host:port. A connection passes.
	Socket string `yaml:"socket" config:"path"`
	// Timeout bounds one try. Zero means 5 s.
	Timeout time.Duration `yaml:"timeout"`
	// Period is the pause between tries. Zero means 30 s.
	Period time.Duration `yaml:"period"`
	// FailureThreshold is how many tries in a row must fail before a passing check counts as failed. Zero means 1.
	FailureThreshold int `yaml:"failureThreshold"`
	// GatesReady makes the device not Ready while the check fails.
	GatesReady bool `yaml:"gatesReady"`
	// PublishOutput lets a failure's own text, such as a command's output, leave the device.
	PublishOutput bool `yaml:"publishOutput"`
}

// reserved are the names that mean something else on an EdgeDevice or a Node.
var reserved = []string{topics.Ready, "NetworkUnavailable", "DuplicateName", "Stalled", "Reconciling", runtimeCheck}

// Validate says what is wrong with the first bad check. None may have the name of a built-in condition.
func Validate(configs []Config, builtin []string) error {
	if len(configs) > MaxChecks {
		return fmt.Errorf("checks: there are %d, and the limit is %d", len(configs), MaxChecks)
	}
	for i, c := range configs {
		if err := c.validate(builtin); err != nil {
			return fmt.Errorf("checks[%d].%w", i, err)
		}
		if slices.ContainsFunc(configs[:i], func(other Config) bool { return other.Name == c.Name }) {
			return fmt.Errorf("checks[%d].name: %s is used twice: give each check its own name", i, c.Name)
		}
	}
	return nil
}

// CheckPlaintext refuses the first check that would send a secret unencrypted to another host.
func CheckPlaintext(configs []Config, plaintext config.Plaintext) error {
	for i, c := range configs {
		if u, err := url.Parse(c.HTTP); err == nil {
			if err := plaintext.Check(u, false); err != nil {
				return fmt.Errorf("checks[%d].http: %w", i, err)
			}
		}
	}
	return nil
}

func (c Config) validate(builtin []string) error {
	if err := input.CheckConditionName(c.Name); err != nil {
		return fmt.Errorf("name: %w", err)
	}
	switch {
	case slices.Contains(reserved, c.Name) || slices.Contains(builtin, c.Name):
		return fmt.Errorf("name: %s is a built-in condition: choose another name", c.Name)
	case c.Timeout != 0 && c.Timeout < time.Millisecond:
		return fmt.Errorf("timeout: %s is too short: use at least 1ms", c.Timeout)
	case c.Period != 0 && c.Period < minPeriod:
		return fmt.Errorf("period: %s is too short: use at least %s", c.Period, minPeriod)
	case c.FailureThreshold < 0:
		return fmt.Errorf("failureThreshold: %d is negative: use 1 or more", c.FailureThreshold)
	}
	_, err := c.probe()
	return err
}

// probe returns the function that tries the check once.
func (c Config) probe() (probe, error) {
	command, web, socket := len(c.Command) > 0, c.HTTP != "", c.Socket != ""
	switch {
	case command && !web && !socket:
		if strings.TrimSpace(c.Command[0]) == "" {
			return nil, errors.New("command: the first item is empty: name a program there")
		}
		return commandProbe(c.Command), nil
	case web && !command && !socket:
		u, err := url.Parse(c.HTTP)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
			return nil, errors.New("http: use a whole URL, as in http://127.0.0.1:8080/healthz")
		}
		return httpProbe(c.HTTP), nil
	case socket && !command && !web:
		if path, ok := socketPath(c.Socket); ok {
			return socketProbe("unix", path), nil
		}
		address := strings.TrimPrefix(c.Socket, "tcp://")
		_, port, _ := net.SplitHostPort(address)
		if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 || strings.Contains(address, "/") {
			return nil, fmt.Errorf("socket: %.120q is not an address: use an absolute path or host:port", c.Socket)
		}
		return socketProbe("tcp", address), nil
	}
	return nil, errors.New("command, http, socket: give exactly one of them")
}

func (c Config) withDefaults() Config {
	c.Timeout = cmp.Or(c.Timeout, defaultTimeout)
	c.Period = cmp.Or(c.Period, defaultPeriod)
	c.FailureThreshold = cmp.Or(c.FailureThreshold, 1)
	return c
}

func socketPath(address string) (path string, ok bool) {
	path = strings.TrimPrefix(address, "unix://")
	return path, strings.HasPrefix(path, "/")
}
