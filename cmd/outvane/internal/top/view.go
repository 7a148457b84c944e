package top

import (
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/outvane/outvane/cmd/outvane/internal/monitor"
	"github.com/outvane/outvane/internal/show"
)

func (m *model) View() tea.View {
	body, keys := m.table, m.tableKeys()
	if m.opened != "" {
		keys = "esc back  ↑↓ scroll  q quit"
		body = func() []string {
			lines := m.detail()
			return lines[min(m.scroll, len(lines)-1):]
		}
	}
	lines := make([]string, max(3, m.height))
	lines[0] = m.summary()
	copy(lines[1:], body())
	lines[len(lines)-1] = ansi.Style{}.Faint().Styled(keys)
	for i := range lines {
		lines[i] = ansi.Truncate(lines[i], m.width, "…")
	}
	view := tea.NewView(strings.Join(lines, "\n"))
	view.AltScreen = true
	return view
}

func (m *model) summary() string {
	bold := ansi.Style{}.Bold()
	if err := m.snapshot.LinkError; err != nil {
		return bold.ForegroundColor(ansi.Red).Styled("No link to the broker; trying again: " + show.Line(err.Error()))
	}
	counts := map[monitor.Status]int{}
	for i := range m.snapshot.Devices {
		counts[m.snapshot.Devices[i].Status]++
	}
	parts := []string{bold.Styled("Fleet "+m.name+":") + " " + show.Plural(len(m.snapshot.Devices), "device")}
	for _, status := range []monitor.Status{monitor.Ready, monitor.Lost, monitor.NotReady, monitor.Stopped, monitor.Unknown, monitor.Waiting} {
		if n := counts[status]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, status))
		}
	}
	if n := m.snapshot.Refused; n > 0 {
		parts = append(parts, show.Plural(n, "invalid message"))
	}
	return strings.Join(parts, ", ")
}

func (m *model) table() []string {
	page := m.rows[m.firstRow:min(m.firstRow+m.pageSize(), len(m.rows))]
	l := measure(page).squeeze(m.width)
	lines := []string{ansi.Style{}.Bold().Styled(l.header())}
	for i, d := range page {
		line, style := l.row(d, m.snapshot.Time), styleOf(d)
		if m.firstRow+i == m.cursor {
			line, style = line+strings.Repeat(" ", max(0, m.width-ansi.StringWidth(line))), style.Reverse(true)
		}
		lines = append(lines, style.Styled(line))
	}
	switch {
	case len(m.snapshot.Devices) == 0:
		lines = append(lines, "", "No device yet. Check --fleet, and that the broker lets this login read it.")
	case len(m.rows) == 0:
		lines = append(lines, "", "No device matches the filter. Esc clears it.")
	}
	return lines
}

func styleOf(d *monitor.Device) (style ansi.Style) {
	switch {
	case d.Status == monitor.Lost || d.Status == monitor.NotReady:
		return style.ForegroundColor(ansi.Red)
	case !d.Status.Online():
		return style.Faint()
	case len(d.Problems) > 0:
		return style.ForegroundColor(ansi.Yellow)
	case d.Drain.Active():
		return style.ForegroundColor(ansi.Cyan)
	}
	return style
}

func (m *model) tableKeys() string {
	position := fmt.Sprintf("%d/%d", min(m.cursor+1, len(m.rows)), len(m.rows))
	if m.typing {
		return position + "  /" + show.Text(m.filter) + "_  enter keep  esc clear"
	}
	sorted := "s sort: " + orders[m.order].name
	if m.reversed {
		sorted += " (reversed)"
	}
	return strings.Join([]string{position, "enter details", show.Join(": ", "/ filter", show.Text(m.filter)), sorted, "r reverse", "q quit"}, "  ")
}
