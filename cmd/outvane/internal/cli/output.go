package cli

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/outvane/outvane/internal/show"
)

// terminalWidth returns w's width in columns, and false if w is not a terminal.
func terminalWidth(w io.Writer) (int, bool) {
	file, ok := w.(*os.File)
	if !ok {
		return 0, false
	}
	width, _, err := term.GetSize(int(file.Fd()))
	return width, err == nil
}

// sheetLines wraps a sheet for a terminal, and leaves its lines whole for a pipe.
func sheetLines(w io.Writer, sheet *show.Sheet) []string {
	width, _ := terminalWidth(w)
	return sheet.Lines(width)
}

func printLines(w io.Writer, lines []string) error {
	_, err := fmt.Fprintln(w, strings.Join(lines, "\n"))
	return err
}

// listingFlag declares -o for a command that prints a [show.Listing], and returns where the format will be.
func listingFlag(cmd *cobra.Command) *string {
	format := new(string)
	choiceFlag(cmd, format, "output", "o", []string{show.AsTable, show.AsJSON, show.AsCSV}, "the `format`")
	return format
}
