// Package top shows a fleet as a table: live on a terminal, or printed once.
package top

import (
	"context"
	"io"
	"os"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"github.com/outvane/outvane/cmd/outvane/internal/monitor"
)

const refreshPeriod = 500 * time.Millisecond

// Options say how the table starts.
type Options struct {
	Fleet string
	// Sort is one of [Orders].
	Sort   string
	Filter string
}

// Run shows the fleet on the terminal until the user quits or ctx ends.
func Run(ctx context.Context, terminal io.Writer, fleet *monitor.Fleet, o Options) error {
	options := []tea.ProgramOption{tea.WithContext(ctx), tea.WithOutput(terminal), tea.WithoutSignalHandler()}
	// Bubble Tea honours NO_COLOR only if it parses as true, but by convention any value counts.
	if os.Getenv("NO_COLOR") != "" {
		options = append(options, tea.WithColorProfile(colorprofile.ASCII))
	}
	if _, err := tea.NewProgram(newModel(fleet, o), options...).Run(); ctx.Err() == nil {
		return err
	}
	return nil
}

// model is the screen's state. Messages from the broker never reach it: it
// copies the fleet twice a second, and draws only the rows that show.
type model struct {
	fleet *monitor.Fleet
	name  string

	snapshot monitor.Snapshot
	rows     []*monitor.Device
	order    int
	reversed bool
	filter   string
	typing   bool

	width, height    int
	cursor, firstRow int
	// pinned is the device that the cursor follows. Without one, the cursor stays on the first row.
	pinned string
	// opened is the device whose details show, from line scroll on.
	opened string
	scroll int
}

type refresh struct{}

func newModel(fleet *monitor.Fleet, o Options) *model {
	return &model{fleet: fleet, name: o.Fleet, order: orderNamed(o.Sort), filter: o.Filter, width: 80, height: 24}
}

func (m *model) Init() tea.Cmd { return func() tea.Msg { return refresh{} } }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case refresh:
		m.snapshot = m.fleet.Snapshot()
		m.arrange()
		return m, tea.Tick(refreshPeriod, func(time.Time) tea.Msg { return refresh{} })
	case tea.WindowSizeMsg:
		// A serial console may not know its size.
		if msg.Width > 0 && msg.Height > 0 {
			m.width, m.height = msg.Width, msg.Height
		}
		m.scrollToCursor()
	case tea.PasteMsg:
		if m.typing {
			m.setFilter(m.filter + msg.Content)
		}
	case tea.KeyPressMsg:
		return m, m.press(msg)
	}
	return m, nil
}

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	name := key.String()
	steps := map[string]int{
		"up": -1, "k": -1, "down": 1, "j": 1, "pgup": -m.pageSize(), "pgdown": m.pageSize(),
		"home": -1 << 30, "g": -1 << 30, "end": 1 << 30, "G": 1 << 30,
	}
	switch {
	case name == "ctrl+c":
		return tea.Quit
	case name == "ctrl+z":
		return tea.Suspend
	case m.typing && (key.Text != "" || steps[name] == 0):
		m.edit(key)
	case name == "q":
		return tea.Quit
	case m.opened != "" && (name == "esc" || name == "enter"):
		m.open("")
	case m.opened != "":
		m.scroll = max(0, min(m.scroll+steps[name], len(m.detail())-m.pageSize()-1))
	case steps[name] != 0 && len(m.rows) > 0:
		m.cursor = max(0, min(m.cursor+steps[name], len(m.rows)-1))
		if m.pinned = ""; m.cursor > 0 {
			m.pinned = m.rows[m.cursor].Name
		}
		m.scrollToCursor()
	case name == "enter" && len(m.rows) > 0:
		m.open(m.rows[m.cursor].Name)
	case name == "/":
		m.typing = true
	case name == "esc":
		m.setFilter("")
	case name == "s":
		m.sortBy(m.order+1, false)
	case name == "S":
		m.sortBy(m.order+len(orders)-1, false)
	case name == "r":
		m.sortBy(m.order, !m.reversed)
	}
	return nil
}

func (m *model) open(device string) {
	m.opened, m.scroll = device, 0
	m.fleet.Follow(device)
}

func (m *model) edit(key tea.KeyPressMsg) {
	switch key.String() {
	case "enter":
		m.typing = false
	case "esc":
		m.typing = false
		m.setFilter("")
	case "ctrl+u":
		m.setFilter("")
	case "backspace":
		letters := []rune(m.filter)
		m.setFilter(string(letters[:max(0, len(letters)-1)]))
	default:
		m.setFilter(m.filter + key.Text)
	}
}

func (m *model) setFilter(filter string) {
	m.filter, m.pinned, m.cursor = filter, "", 0
	m.arrange()
}

func (m *model) sortBy(order int, reversed bool) {
	m.order, m.reversed, m.pinned, m.cursor = order%len(orders), reversed, "", 0
	m.arrange()
}

func (m *model) arrange() {
	m.rows = filterAndSort(m.snapshot, m.filter, m.order, m.reversed)
	if i := slices.IndexFunc(m.rows, func(d *monitor.Device) bool { return d.Name == m.pinned }); i >= 0 {
		m.cursor = i
	}
	m.cursor = max(0, min(m.cursor, len(m.rows)-1))
	m.scrollToCursor()
}

// pageSize leaves room for the summary, the header and the keys.
func (m *model) pageSize() int { return max(1, m.height-3) }

// scrollToCursor scrolls the table as little as it takes to show the cursor.
func (m *model) scrollToCursor() {
	m.firstRow = max(0, m.cursor-m.pageSize()+1, min(m.firstRow, m.cursor, len(m.rows)-m.pageSize()))
}
