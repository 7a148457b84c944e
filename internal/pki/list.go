package pki

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/outvane/outvane/internal/input"
)

const maxListed = 100_000

var (
	nameHeading = regexp.MustCompile(`^((device|host)[-_]?(name|id)?s?|names?)$`)
	comment     = regexp.MustCompile(`(?m)^[ \t]*#.*$`)
)

// ParseList reads devices, one a line. Either each line is a name and then
// pairs such as site=lyon, or the first line heads a table with a column "name",
// whose other columns are labels.
func ParseList(text []byte) (requests []Request, err error) {
	clean := comment.ReplaceAllString(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ").Replace(string(text)), "")
	reader := csv.NewReader(strings.NewReader(clean))
	reader.FieldsPerRecord, reader.LazyQuotes = -1, true
	if i := strings.IndexAny(clean, ",;\t"); i >= 0 {
		reader.Comma = rune(clean[i])
	}
	var headings []string
	lines := map[string]int{}
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		line, _ := reader.FieldPos(0)
		for i, cell := range cells {
			cells[i] = strings.Trim(strings.TrimSpace(cell), `"`)
		}
		if cmp.Or(cells...) == "" {
			continue
		}
		if headings == nil && len(requests) == 0 {
			if headings = asHeadings(cells); headings != nil {
				continue
			}
		}
		r, err := parseRow(headings, cells)
		switch {
		case err != nil && len(requests) == 0 && headings == nil:
			return nil, fmt.Errorf(`line %d: %w; a table starts with its headings, one of them "name", and a title needs a # before it`, line, err)
		case err != nil:
			return nil, fmt.Errorf("line %d: %w", line, err)
		case lines[r.Name] != 0:
			return nil, fmt.Errorf("line %d: %s is on line %d too: each device needs a name of its own", line, r.Name, lines[r.Name])
		case len(requests) == maxListed:
			return nil, fmt.Errorf("line %d: a list may have %d devices: split it", line, maxListed)
		}
		requests, lines[r.Name] = append(requests, r), line
	}
	if len(requests) == 0 {
		return nil, errors.New("names no device: write one on each line")
	}
	return requests, nil
}

// asHeadings returns the label that each column stands for, or nil if the cells
// head no table. The names' column has nameColumn.
func asHeadings(cells []string) (headings []string) {
	for _, cell := range cells {
		headings = append(headings, strings.Join(strings.Fields(strings.ToLower(cell)), "-"))
	}
	i := slices.Index(headings, "name")
	if i < 0 {
		i = slices.IndexFunc(headings, nameHeading.MatchString)
	}
	if i < 0 {
		return nil
	}
	headings[i] = nameColumn
	return headings
}

// nameColumn can be no heading, since those are in lower case.
const nameColumn = "NAME"

func parseRow(headings, cells []string) (r Request, err error) {
	var pairs []string
	if headings == nil {
		// Only here can a comment end a line: in a table, "Hall #2" must not become "Hall".
		line, _, _ := strings.Cut(strings.Join(cells, " "), " #")
		pairs = strings.FieldsFunc(line, func(c rune) bool { return strings.ContainsRune(" \t\n,;", c) })
		if len(pairs) > 0 {
			r.Name, pairs = pairs[0], pairs[1:]
		}
	} else {
		for i, cell := range cells {
			switch {
			case cell == "":
			case i >= len(headings) || headings[i] == "":
				return r, fmt.Errorf("%.80q is in a column with no heading: name the label, or remove the column", cell)
			case headings[i] == nameColumn:
				r.Name = cell
			default:
				pairs = append(pairs, headings[i]+"="+cell)
			}
		}
	}
	if r.Name == "" {
		return r, errors.New("has no device's name: fill it in, or remove the line")
	}
	if nameHeading.MatchString(r.Name) {
		return r, fmt.Errorf("%q looks like a heading, which only the first line can be: remove what is above it, or this line", r.Name)
	}
	if err := input.CheckName(r.Name); err != nil {
		return r, err
	}
	r.Labels, err = ParseLabels(pairs)
	return r, err
}

// ParseLabels reads pairs such as site=lyon.
func ParseLabels(pairs []string) (map[string]string, error) {
	labels := map[string]string{}
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, fmt.Errorf("%.80q has no '=': write a label as site=lyon", pair)
		}
		key = strings.TrimSpace(key)
		if _, twice := labels[key]; twice {
			return nil, fmt.Errorf("the label %.80q is given twice: keep one", key)
		}
		labels[key] = strings.TrimSpace(value)
	}
	return labels, checkLabels(labels)
}
