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

// The limits of a list.
const (
	MaxListBytes = 32 << 20
	maxListed    = 100_000
	// maxListLines is over the 1,048,576 rows of a sheet, which a spreadsheet may save with most of them empty.
	maxListLines = 2_000_000
)

// excelHint is a first line that tells Excel the separator.
var excelHint = regexp.MustCompile(`^sep=[,;]?$`)

const separators = ",;\t"

// List is a file of devices.
type List struct {
	Requests []Request
	// Notes are for the user: one for each line that has text and is not read as a device.
	Notes []string
}

// ParseList reads devices, one a line. Either each line is a name and then
// pairs such as site=lyon, or it is a table with a column "name", whose other
// columns are labels. A table may have a title above its headings.
func ParseList(text []byte) (list List, err error) {
	lines := strings.SplitN(strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ").Replace(string(text)), "\n", maxListLines+1)
	if len(lines) > maxListLines {
		return List{}, fmt.Errorf("has over %d lines, and a list may have %d devices: split it", maxListLines, maxListed)
	}
	if excelHint.MatchString(strings.TrimSpace(lines[0])) {
		lines[0] = ""
	}
	t, err := findTable(lines)
	if err != nil {
		return List{}, err
	}
	for i, line := range lines {
		switch line = strings.TrimSpace(line); {
		case isEmpty(line) || i+1 == t.line:
		case strings.HasPrefix(line, "#") && i+1 > t.line && t.hidesRow(line):
			return List{}, fmt.Errorf("line %d: %.80q starts with #, and looks more like a device's row than a comment: correct its first cell, or remove the line", i+1, line)
		case strings.HasPrefix(line, "#"):
			list.Notes, lines[i] = append(list.Notes, fmt.Sprintf("line %d is left out, as a comment: %.80q", i+1, line)), ""
		case i+1 < t.line && !t.couldBeTitle(line):
			return List{}, fmt.Errorf("line %d: is %.80q a title or a device? It is above the headings, which are on line %d: move it below them, or put a # before it", i+1, line, t.line)
		case i+1 < t.line:
			list.Notes = append(list.Notes, fmt.Sprintf("line %d is left out, as a title: %.80q", i+1, strings.TrimRight(line, separators)))
		}
	}
	clear(lines[:t.line])
	if err := list.readRows(t, strings.Join(lines, "\n")); err != nil {
		return List{}, err
	}
	return list, nil
}

func (list *List) readRows(t table, text string) error {
	if t.headings == nil {
		t.separator = separatorOf(text)
	}
	reader, lineOf, namesAsWritten := newReader(text, t.separator), map[string]int{}, []string{}
	for {
		start := reader.InputOffset()
		cells, err := readCells(reader)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		line, _ := reader.FieldPos(0)
		// A quotation mark that is left open takes the following rows into one cell.
		if row := strings.Trim(text[start:reader.InputOffset()], "\n"); strings.Contains(row, "\n") {
			strict := newReader(row, t.separator)
			strict.LazyQuotes = false
			if _, err := strict.Read(); err != nil {
				return fmt.Errorf(`line %d: has a " that is not closed, and would hide the lines after it: remove it`, line)
			}
			list.Notes = append(list.Notes, fmt.Sprintf("lines %d to %d are one row, since a quoted cell spans them", line, line+strings.Count(row, "\n")))
		}
		if cmp.Or(cells...) == "" {
			continue
		}
		r, name, err := parseRow(t.headings, cells)
		switch {
		case err != nil && len(list.Requests) == 0 && t.headings == nil:
			return fmt.Errorf(`line %d: %w; a table needs a heading "name", and the title of a list with no headings needs a # before it`, line, err)
		case err != nil:
			return fmt.Errorf("line %d: %w", line, err)
		case lineOf[r.Name] != 0:
			return fmt.Errorf("line %d: %s is on line %d too: each device needs a name of its own", line, r.Name, lineOf[r.Name])
		case len(list.Requests) == maxListed:
			return fmt.Errorf("line %d: a list may have %d devices: split it", line, maxListed)
		}
		list.Requests, namesAsWritten, lineOf[r.Name] = append(list.Requests, r), append(namesAsWritten, name), line
	}
	if len(list.Requests) == 0 {
		return errors.New("names no device: write one on each line")
	}
	if first := list.Requests[0]; t.headings == nil && len(first.Labels) == 0 && startsWithHeading(namesAsWritten) {
		return fmt.Errorf(`line %d: is %q a heading or a device? Change a heading to "name", and move a device further down`, lineOf[first.Name], namesAsWritten[0])
	}
	return nil
}

func isEmpty(line string) bool { return strings.Trim(line, separators+` "`) == "" }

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

// startsWithHeading reports whether the first name looks like a heading: it is a usual one, or it alone has no digit, or it alone has capitals.
func startsWithHeading(names []string) bool {
	onlyFirst := func(is func(string) bool) bool { return is(names[0]) && !slices.ContainsFunc(names[1:], is) }
	return len(names) > 1 && (otherHeading.MatchString(strings.ToLower(names[0])) || onlyFirst(isWord) || onlyFirst(hasCapitals))
}

func isWord(name string) bool      { return !strings.ContainsAny(name, "0123456789") }
func hasCapitals(name string) bool { return name != strings.ToLower(name) }

// parseRow returns a row's request, and the name as it is written.
func parseRow(headings, cells []string) (r Request, name string, err error) {
	var pairs []string
	if headings == nil {
		// Only a list without headings can have a comment at the end of a line: in a table, "Hall #2" must not become "Hall".
		line, _, _ := strings.Cut(strings.Join(cells, " "), " #")
		pairs = strings.FieldsFunc(line, func(c rune) bool { return strings.ContainsRune(" \t\n,;", c) })
		if len(pairs) > 0 {
			name, pairs = pairs[0], pairs[1:]
		}
	} else {
		for i, cell := range cells {
			switch {
			case cell == "":
			case i >= len(headings) || headings[i] == "":
				return r, name, fmt.Errorf("%.80q is in a column with no heading: name the label, or remove the column", cell)
			case headings[i] == nameColumn:
				name = cell
			case strings.HasPrefix(headings[i], "#"):
			default:
				if err := input.CheckLabel(headings[i], cell); err != nil {
					return r, name, fmt.Errorf("%w; to leave the column out, put a # before its heading", err)
				}
				pairs = append(pairs, headings[i]+"="+cell)
			}
		}
	}
	if r.Name = strings.ToLower(name); name == "" {
		return r, name, errors.New("has no device's name: fill it in, or remove the line")
	}
	if nameHeading.MatchString(r.Name) {
		return r, name, fmt.Errorf("%q looks like a heading, and a list has one line of those: remove this line", name)
	}
	if totalRow.MatchString(r.Name) {
		return r, name, fmt.Errorf("%q looks like a row of sums: remove this line, or give a device of that name as an argument", name)
	}
	if err := input.CheckName(r.Name); err != nil {
		return r, name, err
	}
	r.Labels, err = ParseLabels(pairs)
	return r, name, err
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
