package promises

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/dev/sandbox"
)

// daemons maps each program that has a file with sections to its package.
var daemons = map[string]string{"outvane-agent": "agent/internal/settings", "outvane-bridge": "bridge"}

func matches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// help returns what a command line's --help says, short of the flags that it inherits.
func help(t *testing.T, command string) string {
	words := strings.Fields(command)
	own, _, _ := strings.Cut(run(t, "", words[0], append(words[1:], "--help")...), "\nGlobal Flags:")
	return own
}

// under returns the lines below a heading of cobra's help.
func under(heading, help string) string {
	return strings.Join(matches(`(?s)\n`+heading+`:\n(.*?)\n\n`, help), "")
}

func toolCommands(t *testing.T, parent string) (all []string) {
	for _, name := range matches(`(?m)^  (\S+)`, under("Available Commands", help(t, parent))) {
		all = append(append(all, parent+" "+name), toolCommands(t, parent+" "+name)...)
	}
	return all
}

func commands(t *testing.T) (s surface) {
	for _, command := range toolCommands(t, "outvane") {
		s.add(command)
		for _, alias := range matches(`, (\S+)`, under("Aliases", help(t, command))) {
			s.add(command, "alias", alias)
		}
	}
	return s
}

func flagNames(help string) []string {
	return matches(`(?m)^ {2}(?:-\w, | {4})?--([-\w]+)(?: [-\w]+)?(?:$| {2})`, help)
}

func flags(t *testing.T) (s surface) {
	for _, command := range append(toolCommands(t, "outvane"), "outvane", "outvane-agent", "outvane-bridge") {
		text := help(t, command)
		for _, name := range flagNames(text) {
			s.add(command, "--"+name)
		}
		for _, short := range matches(`(?m)^  (-\w, --[-\w]+)`, text) {
			s.add(command, short)
		}
	}
	return slices.DeleteFunc(s, func(line string) bool { return strings.HasSuffix(line, " --help") })
}

// settingsOf returns the flags that are variables too.
func settingsOf(t *testing.T, program string) []string {
	return slices.DeleteFunc(flagNames(help(t, program)), func(name string) bool { return name == "help" || name == "version" })
}

func variable(flag string) string {
	return "OUTVANE_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

func variables(t *testing.T) (s surface) {
	for _, program := range []string{"outvane", "outvane-agent", "outvane-bridge"} {
		for _, name := range settingsOf(t, program) {
			s.add(variable(name), program)
		}
	}
	for _, name := range matches(`(?m)^((?:OUTVANE|HOST)_[A-Z_]+)$`, strings.Join(literals(parse(t, "")...), "\n")) {
		s.add(name)
	}
	return s
}

func TestVariablesAreNamedAfterFlags(t *testing.T) {
	for program := range daemons {
		name := variable("max-report-depth")
		_, err := sandbox.Command{Path: sandbox.Build(t, program), Args: []string{"--check-config"}, Env: []string{name + "=deep"}}.Output(t)
		if err == nil || !strings.Contains(err.Error(), name+":") {
			t.Errorf("%s did not read %s: %v", program, name, err)
		}
	}
}

func configKeys(t *testing.T) (s surface) {
	for program, dir := range daemons {
		for _, name := range settingsOf(t, program) {
			if name != "config" {
				s.add(program, "."+config.Key(name))
			}
		}
		s.addFields(program+" ", typeOf(t, dir, "sections"), "yaml")
	}
	s.addFields("bundle ", typeOf(t, "internal/identity/bundle", "Bundle"), "yaml")
	return s
}

// A key that record/configs lacks would be missing from the next release's recording.
func TestTheConfigsToRecordHaveEveryKey(t *testing.T) {
	onlyFlags := []string{"checkConfig", "once", "reset", "keepIdentity", "forgetIdentity", "saveRootReadings"}
	files := map[string][]string{"outvane-agent": {"agent.yaml"}, "outvane-bridge": {"bridge.yaml", "bridge-store.yaml"}}
	has := map[string][]string{}
	for program, names := range files {
		for _, name := range names {
			has[program] = append(has[program], matches(`(\w+):\s`, string(read(t, "record/configs/"+name)))...)
		}
	}
	for _, line := range configKeys(t) {
		program, path, _ := strings.Cut(line, " ")
		keys := matches(`\.(\w+)`, strings.Fields(path)[0])
		if has[program] != nil && len(keys) > 0 && !slices.Contains(slices.Concat(has[program], onlyFlags), keys[len(keys)-1]) {
			t.Errorf("add %s to %v in record/configs", line, files[program])
		}
	}
}
