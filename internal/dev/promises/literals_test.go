package promises

import (
	"go/ast"
	"regexp"
	"strings"
	"testing"
)

// These surfaces lie in packages that only their own program may import, so they are read from the source.

// replies names the type of each route's reply in package localapi.
var replies = map[string]string{
	"/v1/assignments": "list", "/v1/reports": "receipt", "/v1/resources": "resource", "/sedna/workers": "workerReply",
}

func routes(t *testing.T) (s surface) {
	for name, args := range calls(t, "agent/internal/localapi") {
		switch words := literals(args...); name {
		case "Handle":
			for _, method := range words[1:] {
				s.add("agent", method, wildcard.ReplaceAllString(words[0], "*"))
			}
		case "parameter":
			s.add("agent query parameter", words[0])
		}
	}
	for name, args := range calls(t, "bridge") {
		if name == "Handle" || name == "HandleFunc" {
			s.add("bridge", literals(args[0])[0])
		}
	}
	return s
}

var wildcard = regexp.MustCompile(`\{\w+\}`)

func metrics(t *testing.T) (s surface) {
	metric := func(name, kind string, labels []string) {
		s.add(name, kind)
		for _, label := range labels {
			s.add(name, "label", label)
		}
	}
	const series = "bridge/internal/history/series"
	prefix, _ := text(declarations(t, series).Lookup("prefix"))
	for name, args := range calls(t, series) {
		if name != "each" {
			continue
		}
		for _, column := range args[2:] {
			metric(prefix+literals(column)[0], callee(column.(*ast.CallExpr)), literals(args[1]))
		}
	}
	// Each of these takes a name, its help and its labels.
	for _, dir := range []string{"bridge/internal/metrics", "internal/protocol/metrics"} {
		for name, args := range calls(t, dir) {
			kind := kindOfMetric.FindStringSubmatch(strings.ToLower(name))
			switch words := literals(args...); {
			case name == "WrapRegistererWithPrefix":
				prefix = words[0]
			case kind != nil && len(words) > 0:
				metric(prefix+words[0], kind[1], words[2:])
			}
		}
	}
	for name, args := range calls(t, "bridge") {
		if name == "describe" {
			metric(literals(args[0])[0], "gauge", literals(args[2:]...))
		}
	}
	return s
}

var kindOfMetric = regexp.MustCompile(`^(?:new)?(counter|gauge|histogram)(?:vec)?$`)

// labels also finds annotations, taints and the names of managers.
func labels(t *testing.T) (s surface) {
	ours := regexp.MustCompile(`^(\w+\.)?outvane\.dev/[-\w]*$`)
	for _, literal := range literals(parse(t, "")...) {
		if ours.MatchString(literal) {
			s.add(literal)
		}
	}
	return s
}
