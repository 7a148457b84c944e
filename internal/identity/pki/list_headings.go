package pki

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	nameHeading = regexp.MustCompile(`^((device|host)[-_]?(name|id)?s?|names?)$`)
	// otherHeading is what else people write over a column of names.
	otherHeading = regexp.MustCompile(`^(serial|sn|id|uuid|mac|imei|asset|tag|node|box|boxe|machine|unit|inventory|fleet|nom|nombre|nome|naam)s?(-?(name|id|no|nr|number)s?)?$`)
	// likelierThanID matches the headings of columns that are more likely to hold the names than a column "Device ID" is.
	likelierThanID = regexp.MustCompile(`^(node|box|machine|unit|computer|nom|nombre|nome|naam|.*name)$`)
	// totalRow is what a spreadsheet has in place of a name, in a row of sums.
	totalRow = regexp.MustCompile(`^((grand|sub)[- ]?)?(totals?|sum)$`)
	// sheetError is what a spreadsheet saves for a formula that failed, such as #N/A or #REF!.
	sheetError = regexp.MustCompile(`^#(N/A|NV|[A-Z/0]+[!?])$`)
)

const (
	// nameColumn marks the column of names in table.headings. It cannot clash with a heading, since those are in lower case.
	nameColumn = "NAME"
	// maxTitleLines is how many lines with text may be above the headings.
	maxTitleLines = 20
)

// table is the headings of a list. It is zero for a list that has none.
type table struct {
	line      int
	separator rune
	// headings has the label that each column stands for, or nameColumn.
	headings []string
	cells    []string
	// nameColumns are the indexes of the columns that could hold the devices' names.
	nameColumns []int
}

// findTable finds the headings: the widest line near the top that could be them, since a title such as "Devices" could be too.
func findTable(lines []string) (t table, err error) {
	seen := 0
	for i, line := range lines {
		if isEmpty(line) || strings.HasPrefix(strings.TrimSpace(line), "# ") {
			continue
		}
		for _, separator := range separators {
			next := asHeadings(line, separator)
			// A device's row may hold a word such as "host" too. So a line of equal width wins only if the word is in the names' column.
			if next.nameColumns != nil && (next.width() > t.width() || next.width() == t.width() && t.line != i+1 && next.nameColumns[0] == t.nameColumns[0]) {
				t, t.line = next, i+1
			}
		}
		if !strings.HasPrefix(line, "#") {
			seen++
		}
		if seen > maxTitleLines {
			break
		}
	}
	switch len(t.nameColumns) {
	case 0:
	case 1:
		t.headings[t.nameColumns[0]] = nameColumn
	default:
		err = fmt.Errorf("line %d: the devices' names could be under %.80q or %.80q: put a # before the other heading, or change it", t.line, t.cells[t.nameColumns[0]], t.cells[t.nameColumns[1]])
	}
	return t, err
}

func asHeadings(line string, separator rune) table {
	t := table{separator: separator}
	t.cells, _ = readCells(newReader(line, separator))
	for i, cell := range t.cells {
		t.headings = append(t.headings, strings.Join(strings.Fields(strings.ToLower(cell)), "-"))
		if nameHeading.MatchString(t.headings[i]) {
			t.nameColumns = append(t.nameColumns, i)
		}
	}
	if len(t.nameColumns) == 1 && strings.Contains(t.headings[t.nameColumns[0]], "id") {
		if i := slices.IndexFunc(t.headings, likelierThanID.MatchString); i >= 0 && t.headings[i][0] != '#' {
			t.nameColumns = append(t.nameColumns, i)
		}
	}
	return t
}

func (t table) width() int { return countFilled(t.cells) }

func countFilled(cells []string) int {
	return len(slices.DeleteFunc(slices.Clone(cells), func(cell string) bool { return cell == "" }))
}

// couldBeTitle is false for a line that would be a device, if it were below the headings or in a list without any.
func (t table) couldBeTitle(line string) bool {
	cells, _ := readCells(newReader(line, t.separator))
	if _, _, err := parseRow(t.headings, cells); err == nil && countFilled(cells) > 1 {
		return false
	}
	r, name, err := parseRow(nil, cells)
	return err != nil || len(r.Labels) == 0 && isWord(name) && (hasCapitals(name) || otherHeading.MatchString(name))
}

// hidesRow reports whether a line that starts with # looks like a device's row, and not a comment.
// It is false for a # right before a device's name, which can only mean to leave the device out.
func (t table) hidesRow(comment string) bool {
	if t.headings == nil {
		t.separator = separatorOf(comment)
	}
	cells, _ := readCells(newReader(comment, t.separator))
	nameAt := slices.Index(t.headings, nameColumn)
	return sheetError.MatchString(cells[0]) || nameAt > 0 && nameAt < len(cells) && len(strings.Fields(cells[nameAt])) == 1
}
