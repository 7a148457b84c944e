package show

import (
	"bufio"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// The formats of a [Listing].
const (
	AsTable = "table"
	AsJSON  = "json"
	AsCSV   = "csv"
)

// Listing is rows of cells that print as a table, as JSON or as CSV.
type Listing struct {
	columns []string
	rows    [][]Cell
}

// NewListing takes the columns' names as JSON and CSV have them. A table's heading
// turns validUntil into VALID UNTIL, and drops a suffix Seconds or Bytes.
func NewListing(columns ...string) *Listing { return &Listing{columns: columns} }

// Add adds a row, which has one cell for each column.
func (l *Listing) Add(cells ...Cell) { l.rows = append(l.rows, cells) }

// Len counts the rows.
func (l *Listing) Len() int { return len(l.rows) }

// Write prints the listing in one of the formats.
func (l *Listing) Write(w io.Writer, format string) error {
	out := bufio.NewWriter(w)
	var err error
	switch format {
	case AsJSON:
		err = l.writeJSON(out)
	case AsCSV:
		err = l.writeCSV(out)
	default:
		l.writeTable(out)
	}
	if err != nil {
		return err
	}
	return out.Flush()
}

// writeTable does without text/tabwriter, which takes every character to be one column wide.
func (l *Listing) writeTable(out *bufio.Writer) {
	lines := [][]string{nil}
	for _, column := range l.columns {
		lines[0] = append(lines[0], heading(column))
	}
	for _, row := range l.rows {
		line := make([]string, len(row))
		for i, cell := range row {
			if line[i] = Text(cell.shown); line[i] == "" {
				line[i] = "-"
			}
		}
		lines = append(lines, line)
	}
	widths := make([]int, len(l.columns))
	for _, line := range lines {
		for i, text := range line {
			widths[i] = max(widths[i], ansi.StringWidth(text))
		}
	}
	for _, line := range lines {
		for i := range len(line) - 1 {
			line[i] += strings.Repeat(" ", widths[i]-ansi.StringWidth(line[i]))
		}
		fmt.Fprintln(out, strings.Join(line, "  "))
	}
}

func heading(column string) string {
	var words strings.Builder
	previous := ' '
	for _, r := range strings.TrimSuffix(strings.TrimSuffix(column, "Seconds"), "Bytes") {
		if unicode.IsUpper(r) && unicode.IsLower(previous) {
			words.WriteByte(' ')
		}
		words.WriteRune(unicode.ToUpper(r))
		previous = r
	}
	return Text(words.String())
}

// writeJSON prints an array with one object on each line, whose keys are in the order of the columns.
func (l *Listing) writeJSON(out *bufio.Writer) error {
	lines := make([]string, len(l.rows))
	for n, row := range l.rows {
		fields := make([]string, len(row))
		for i, cell := range row {
			key, _ := json.Marshal(l.columns[i]) // a string always encodes
			value, err := json.Marshal(cell.value)
			if err != nil {
				return err
			}
			fields[i] = string(key) + ":" + string(value)
		}
		lines[n] = "\n  {" + JSON(strings.Join(fields, ",")) + "}"
	}
	end := "]"
	if len(lines) > 0 {
		end = "\n]"
	}
	_, err := fmt.Fprintln(out, "["+strings.Join(lines, ",")+end)
	return err
}

func (l *Listing) writeCSV(out *bufio.Writer) error {
	records := [][]string{nil}
	for _, column := range l.columns {
		records[0] = append(records[0], escapeFormula(column))
	}
	for _, row := range l.rows {
		record := make([]string, len(row))
		for i, cell := range row {
			record[i] = cell.field
		}
		records = append(records, record)
	}
	return csv.NewWriter(out).WriteAll(records)
}

// formula matches where a spreadsheet would see a formula begin. In many locales a semicolon also starts a cell.
var formula = regexp.MustCompile(`(^|;)([\pZ"]*[-+=@－＋＝＠])`)

// escapeFormula puts a spreadsheet's own mark for text, an apostrophe, before what looks like a formula.
func escapeFormula(text string) string { return formula.ReplaceAllString(Text(text), "$1'$2") }
