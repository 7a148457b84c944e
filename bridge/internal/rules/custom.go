package rules

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/outvane/outvane/api/v1alpha1"
	"github.com/outvane/outvane/internal/kinds"
	"github.com/outvane/outvane/topics"
)

// Custom is a rule for any other custom resource, as the bridge's YAML gives it.
type Custom struct {
	APIVersion string        `yaml:"apiVersion"`
	Kind       string        `yaml:"kind"`
	Fields     []CustomField `yaml:"fields"`
}

// CustomField makes one field of the status from one field of the reports.
type CustomField struct {
	// From is metrics.NAME, counters.NAME or status.PATH.
	From string `yaml:"from"`
	// To is status.PATH.
	To string `yaml:"to"`
	// Combine is sum, min, max, mean, all, any, join or latest.
	Combine string `yaml:"combine"`
	// Type is what the CRD wants at To, or of each item there for join: number,
	// integer, int32, boolean or string. Empty means the likeliest of them.
	Type string `yaml:"type"`
}

var kindPattern = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*$`)

// Rule checks c and returns the rule that it describes.
func (c Custom) Rule() (Rule, error) {
	kind, err := c.kind()
	if err != nil {
		return Rule{}, err
	}
	if len(c.Fields) == 0 {
		return Rule{}, errors.New("fields: found none: add one, such as {from: counters.frames, to: status.frames, combine: sum}")
	}
	var all mappings
	for i, field := range c.Fields {
		m, err := field.mapping()
		if err != nil {
			return Rule{}, fmt.Errorf("fields[%d].%w", i, err)
		}
		if j := slices.IndexFunc(all, m.overlaps); j >= 0 {
			return Rule{}, fmt.Errorf("fields[%d].to: %.80q overlaps fields[%d].to: give each field a place of its own", i, field.To, j)
		}
		all = append(all, m)
	}
	return Rule{Kind: kind, Apply: all.apply, Clear: all.clear, Inputs: all.inputs()}, nil
}

func (c Custom) kind() (schema.GroupVersionKind, error) {
	kind := schema.FromAPIVersionAndKind(strings.TrimSpace(c.APIVersion), strings.TrimSpace(c.Kind))
	builtin := func(k kinds.Kind) bool { return gvk(k).GroupKind() == kind.GroupKind() }
	switch {
	case kind.Group == "" && strings.EqualFold(kind.Kind, "Secret"):
		return kind, errors.New("kind: Secrets are never sent to devices: remove this rule")
	case slices.ContainsFunc(kinds.Builtin(), builtin):
		return kind, fmt.Errorf("kind: %s has a built-in rule: remove this one", kind.Kind)
	case kind.Group == v1alpha1.GroupVersion.Group:
		return kind, fmt.Errorf("apiVersion: the bridge itself writes the kinds of %s: remove this rule", kind.Group)
	// The group of a CRD always has a dot.
	case !strings.Contains(kind.Group, ".") || len(validation.IsDNS1123Subdomain(kind.Group)) > 0 || len(validation.IsDNS1035Label(kind.Version)) > 0:
		return kind, fmt.Errorf("apiVersion: found %.80q: use the group and version of a custom resource, as in example.com/v1", c.APIVersion)
	case !kindPattern.MatchString(kind.Kind):
		return kind, fmt.Errorf("kind: found %.80q: use the kind as its manifests spell it, as in Camera", c.Kind)
	}
	return kind, nil
}

func (f CustomField) mapping() (mapping, error) {
	m := mapping{to: strings.Split(strings.TrimSpace(f.To), "."), combine: strings.TrimSpace(f.Combine)}
	m.input = topics.RuleInput{From: strings.TrimSpace(f.From), List: m.combine == "join"}
	section, name, _ := strings.Cut(m.input.From, ".")
	inStatus := section == "status"
	if inStatus && !isStatusPath(strings.Split(m.input.From, ".")) || !inStatus && (section != "metrics" && section != "counters" || name == "") {
		return m, fmt.Errorf("from: found %.80q: use metrics.NAME, counters.NAME or status.FIELD", f.From)
	}
	if !isStatusPath(m.to) {
		return m, fmt.Errorf("to: found %.80q: use a field of the status, as in status.frames or status.video.frames", f.To)
	}

	// The first type is the default.
	types := []string{kinds.TypeNumber, kinds.TypeInteger, kinds.TypeInt32}
	switch m.combine {
	case "sum", "min", "max", "mean":
	case "all", "any":
		if !inStatus {
			return m, fmt.Errorf("combine: %s needs true or false, and %s are numbers: take the field from the status", m.combine, section)
		}
		types = []string{kinds.TypeBoolean}
	case "join", "latest":
		if inStatus {
			types = append([]string{kinds.TypeString, kinds.TypeBoolean}, types...)
		}
	default:
		return m, fmt.Errorf("combine: found %.40q: use sum, min, max, mean, all, any, join or latest", f.Combine)
	}
	if m.input.Type = cmp.Or(strings.TrimSpace(f.Type), types[0]); !slices.Contains(types, m.input.Type) {
		return m, fmt.Errorf("type: found %.40q: with %s of %s, use one of: %s", f.Type, m.combine, section, strings.Join(types, ", "))
	}
	return m, nil
}

var stepPattern = regexp.MustCompile(`^[A-Za-z0-9_][-A-Za-z0-9_/]*$`)

func isStatusPath(path []string) bool {
	return len(path) > 1 && path[0] == "status" && !slices.ContainsFunc(path, func(step string) bool { return !stepPattern.MatchString(step) })
}
