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
	// otherHeading is what else people write over a column of names.
	otherHeading = regexp.MustCompile(`^(serial|sn|id|uuid|mac|imei|asset|tag|node|box|boxe|machine|unit|inventory|fleet|nom|nombre|nome|naam)s?(-?(name|id|no|nr|number)s?)?$`)
	// excelHint is a first line that tells Excel the separator.
	excelHint = regexp.MustCompile(`^sep=[,;]?$`)
	// sheetError is what a spreadsheet saves for a formula that failed, such as #N/A or #REF!.
	sheetError = regexp.MustCompile(`^#(N/A|NV|[A-Z/0]+[!?])$`)
)

const separators = ",;\t"

// ParseList reads devices, one a line. Either each line is a name and then
// pairs such as site=lyon, or the first line heads a table with a column "name",
// whose other columns are labels.
func ParseList(text []byte) (requests []Request, err error) {
	clean, comments := withoutComments(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ").Replace(string(text)))
	reader := newReader(clean, separatorOf(clean))
	var headings []string
	var headingLine int
	lines := map[string]int{}
	for {
		cells, err := readCells(reader)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		line, _ := reader.FieldPos(0)
		if cmp.Or(cells...) == "" {
			continue
		}
		if headings == nil && len(requests) == 0 {
			if headings, err = asHeadings(cells); err != nil {
				return nil, fmt.Errorf("line %d: %w", line, err)
			} else if headings != nil {
				headingLine = line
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
	for _, c := range comments {
		if c.line > headingLine && c.couldBeRow(reader.Comma, slices.Index(headings, nameColumn)) {
			return nil, fmt.Errorf("line %d: %.80q starts with #, and looks more like a device's row than a comment: correct its first cell, or remove the line", c.line, c.text)
		}
	}
	if len(requests) == 0 {
		return nil, errors.New("names no device: write one on each line")
	}
	if first := requests[0].Name; headings == nil && startsWithHeading(requests) {
		return nil, fmt.Errorf(`line %d: is %q a heading or a device? Change a heading to "name", and move a device further down`, lines[first], first)
	}
	return requests, nil
}

func newReader(text string, separator rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes = separator, -1, true
	return reader
}

func separatorOf(text string) rune {
	if i := strings.IndexAny(text, separators); i >= 0 {
		return rune(text[i])
	}
	return ','
}

func readCells(reader *csv.Reader) ([]string, error) {
	cells, err := reader.Read()
	for i, cell := range cells {
		cells[i] = strings.Trim(strings.TrimSpace(cell), `"`)
	}
	return cells, err
}

type comment struct {
	line int
	text string
}

// withoutComments blanks each line that starts with #, unless it heads a table, as "#,Name,Site" does.
func withoutComments(text string) (clean string, comments []comment) {
	lines, started := strings.Split(text, "\n"), false
	for i, line := range lines {
		line = strings.TrimSpace(line)
		if i == 0 && excelHint.MatchString(line) || strings.HasPrefix(line, "#") && (started || !headsTable(line)) {
			lines[i], comments = "", append(comments, comment{i + 1, line})
		}
		started = started || strings.Trim(lines[i], separators+` "`) != ""
	}
	return strings.Join(lines, "\n"), comments
}

func headsTable(line string) bool {
	cells, _ := readCells(newReader(line, separatorOf(line)))
	headings, err := asHeadings(cells)
	return (headings != nil || err != nil) && !strings.HasPrefix(cells[0], "# ")
}

// couldBeRow is false for a # before a device's name, which can only mean to leave it out.
func (c comment) couldBeRow(separator rune, nameAt int) bool {
	cells, _ := readCells(newReader(c.text, separator))
	return sheetError.MatchString(cells[0]) || nameAt > 0 && nameAt < len(cells) && len(strings.Fields(cells[nameAt])) == 1
}

// startsWithHeading reports whether the first of some names is a usual heading, or the only one with no digit.
func startsWithHeading(requests []Request) bool {
	first, rest := requests[0], requests[1:]
	if len(rest) == 0 || len(first.Labels) > 0 {
		return false
	}
	isWord := func(r Request) bool { return !strings.ContainsAny(r.Name, "0123456789") }
	return otherHeading.MatchString(first.Name) || isWord(first) && !slices.ContainsFunc(rest, isWord)
}

// asHeadings returns the label that each column stands for, or nil if the cells
// head no table. The names' column has nameColumn.
func asHeadings(cells []string) (headings []string, err error) {
	var candidates []int
	for i, cell := range cells {
		headings = append(headings, strings.Join(strings.Fields(strings.ToLower(cell)), "-"))
		if nameHeading.MatchString(headings[i]) {
			candidates = append(candidates, i)
		}
	}
	if named := slices.DeleteFunc(slices.Clone(candidates), func(i int) bool { return headings[i] != "name" }); len(named) > 0 {
		candidates = named
	}
	switch len(candidates) {
	case 0:
		return nil, nil
	case 1:
		headings[candidates[0]] = nameColumn
		return headings, nil
	}
	return nil, fmt.Errorf(`the devices' names could be under %.80q or %.80q: give the heading "name" to the right one alone`, cells[candidates[0]], cells[candidates[1]])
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
			case strings.HasPrefix(headings[i], "#"):
			default:
				if err := input.CheckLabel(headings[i], cell); err != nil {
					return r, fmt.Errorf("%w; to leave the column out, put a # before its heading", err)
				}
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
