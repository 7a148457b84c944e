package alerts

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/rulefmt"
	"github.com/prometheus/prometheus/promql/parser"
	"go.yaml.in/yaml/v3"

	"github.com/outvane/outvane/configs"
	"github.com/outvane/outvane/internal/config"
)

const (
	// defaultRules stands for the shipped rules in a list of files.
	defaultRules = "(default rules)"
	// outsideGroup is the rule group with which another Prometheus watches the bridge. The bridge itself skips it.
	outsideGroup = "outvane-bridge-from-outside"
)

// ruleFiles returns the files that hold the rules, once it has checked each.
func (c Config) ruleFiles() (files []string, err error) {
	for _, pattern := range c.RuleFiles {
		matches, err := filepath.Glob(pattern)
		if err != nil {
			return nil, fmt.Errorf("rule-files: %q: %w", pattern, err)
		} else if len(matches) == 0 {
			return nil, fmt.Errorf("rule-files: no file matches %q", pattern)
		}
		files = append(files, matches...)
	}
	for _, file := range files {
		if _, errs := (loader{}).Load(file, false, model.UTF8Validation); errs != nil {
			return nil, fmt.Errorf("rule-files: %s: %s", file, strings.Join(strings.Fields(errors.Join(errs...).Error()), " "))
		}
	}
	if c.DefaultRules {
		files = append(files, defaultRules)
	}
	slices.Sort(files)
	return slices.Compact(files), nil
}

// loader implements rules.GroupLoader.
type loader struct{}

var promQL = parser.NewParser(parser.Options{})

func (loader) Parse(query string) (parser.Expr, error) { return promQL.ParseExpr(query) }

func (loader) Load(file string, ignoreUnknownFields bool, names model.ValidationScheme) (*rulefmt.RuleGroups, []error) {
	text := configs.AlertRules
	if file != defaultRules {
		var err error
		if text, err = config.ReadText(file); err != nil {
			return nil, []error{err}
		} else if err = config.CheckYAML(text); err != nil {
			return nil, []error{err}
		}
	}
	groups, errs := rulefmt.Parse(text, ignoreUnknownFields, names, promQL, slog.New(slog.DiscardHandler))
	if errs != nil {
		return nil, errs
	}
	if hasSecondDocument(text) {
		return nil, []error{errors.New("it holds several YAML documents, and all but the first would be ignored: list every group under a single groups: key")}
	}
	groups.Groups = slices.DeleteFunc(groups.Groups, func(g rulefmt.RuleGroup) bool { return g.Name == outsideGroup })
	return groups, nil
}

func hasSecondDocument(text []byte) bool {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var first, second struct{ Groups []yaml.Node }
	return decoder.Decode(&first) == nil && decoder.Decode(&second) == nil && len(second.Groups) > 0
}
