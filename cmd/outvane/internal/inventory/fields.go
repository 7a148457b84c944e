package inventory

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/outvane/outvane/internal/show"
	"github.com/outvane/outvane/topics"
)

// A field is one column. A filter matches against its values, which are empty if the field is not known.
type field struct {
	name   string
	values func(*Device) []string
	cell   func(*Device) show.Cell
}

// fields has every column but those of single packages.
var fields = []field{
	text("kernel", func(d *Device) string { return d.KernelVersion }),
	text("os", func(d *Device) string { return d.OSImage }),
	text("architecture", func(d *Device) string { return d.Architecture }),
	text("board", func(d *Device) string { return d.Board }),
	text("agent", func(d *Device) string { return d.AgentVersion }),
	text("serial", func(d *Device) string { return d.SerialNumber }),
	text("firmware", func(d *Device) string { return d.Firmware }),
	text("hostname", func(d *Device) string { return d.Hostname }),
	text("cpu", func(d *Device) string { return d.CPUModel }),
	number("cores", func(d *Device) int64 { return d.LogicalCores }, func(n int64) string { return strconv.FormatInt(n, 10) }),
	number("memoryBytes", func(d *Device) int64 { return d.MemoryBytes }, show.Bytes),
	text("runtime", func(d *Device) string { return d.ContainerRuntimeVersion }),
	list("addresses", func(d *Device) []string { return d.Addresses }, strings.Clone),
	list("macs", func(d *Device) []topics.InterfaceInfo { return d.Interfaces }, func(i topics.InterfaceInfo) string { return i.MAC }),
	list("disks", func(d *Device) []topics.DiskInfo { return d.Disks }, func(i topics.DiskInfo) string {
		return show.Join(" ", i.Name, i.Model, i.SerialNumber, i.Firmware, show.Bytes(i.SizeBytes))
	}),
	list("modems", func(d *Device) []topics.ModemInfo { return d.Modems }, func(i topics.ModemInfo) string {
		return show.Join(" ", i.Name, i.Model, i.Firmware, i.IMEI)
	}),
	list("gpus", func(d *Device) []topics.GPUInfo { return d.GPUs }, func(i topics.GPUInfo) string {
		return show.Join(" ", cmp.Or(i.Model, i.UUID), i.DriverVersion)
	}),
	list("packages", func(d *Device) []topics.PackageInfo { return d.Packages }, func(i topics.PackageInfo) string {
		return i.Name + "=" + cmp.Or(i.Version, notInstalled)
	}),
}

const (
	packagePrefix = "package."
	notInstalled  = "none"
	// tableFields is how many of the fields a table has by default.
	tableFields = 5
)

func text(name string, get func(*Device) string) field {
	return field{name, func(d *Device) []string { return nonEmpty(get(d)) }, func(d *Device) show.Cell { return show.String(get(d)) }}
}

func number(name string, get func(*Device) int64, shown func(int64) string) field {
	return field{name, func(d *Device) []string {
		if get(d) == 0 {
			return nil
		}
		return nonEmpty(strconv.FormatInt(get(d), 10))
	}, func(d *Device) show.Cell {
		if get(d) == 0 {
			return show.Cell{}
		}
		return show.Int(get(d)).Shown(shown(get(d)))
	}}
}

func list[T any](name string, get func(*Device) []T, format func(T) string) field {
	values := func(d *Device) (all []string) {
		for _, item := range get(d) {
			all = append(all, nonEmpty(format(item))...)
		}
		return all
	}
	return field{name, values, func(d *Device) show.Cell { return show.Strings(values(d)) }}
}

func nonEmpty(value string) []string {
	if value == "" {
		return nil
	}
	return []string{value}
}

// FieldNames lists the fields that need no package's name.
func FieldNames() (names []string) {
	for _, f := range fields {
		names = append(names, f.name)
	}
	return names
}

func findField(name string) (field, error) {
	name = strings.TrimSpace(name)
	if wanted, ok := strings.CutPrefix(name, packagePrefix); ok && wanted != "" {
		return text(name, func(d *Device) string {
			if i := slices.IndexFunc(d.Packages, func(p topics.PackageInfo) bool { return p.Name == wanted }); i >= 0 {
				return cmp.Or(d.Packages[i].Version, notInstalled)
			}
			return ""
		}), nil
	}
	if i := slices.IndexFunc(fields, func(f field) bool { return strings.EqualFold(f.name, name) }); i >= 0 {
		return fields[i], nil
	}
	return field{}, fmt.Errorf("%.80q is no field: use %s or %sNAME", name, strings.Join(FieldNames(), ", "), packagePrefix)
}

// Columns are the fields that a listing has, after the device's name and the age of its inventory.
type Columns struct {
	fields []field
	// brief leaves out the time and the labels.
	brief bool
}

// ChooseColumns returns the named fields. With no names it returns all fields, or for a table the first few, plus those that the filters use.
func ChooseColumns(names []string, filters []Filter, table bool) (c Columns, err error) {
	c.brief = table
	add := func(f field) {
		if !slices.ContainsFunc(c.fields, func(other field) bool { return other.name == f.name }) {
			c.fields = append(c.fields, f)
		}
	}
	for _, name := range names {
		f, err := findField(name)
		if err != nil {
			return c, err
		}
		add(f)
	}
	if len(names) > 0 {
		return c, nil
	}
	if c.fields = slices.Clone(fields); table {
		c.fields = c.fields[:tableFields]
	}
	for _, filter := range filters {
		add(filter.field)
	}
	return c, nil
}

// Listing has a row for each device.
func (c Columns) Listing(devices []*Device, now time.Time) *show.Listing {
	names := []string{"device", "online", "ageSeconds"}
	for _, f := range c.fields {
		names = append(names, f.name)
	}
	if !c.brief {
		names = append(names, "asOf", "labels")
	}
	listing := show.NewListing(names...)
	for _, d := range devices {
		row := []show.Cell{show.String(d.Name), {}, show.Cell{}.Shown("unknown")}
		if d.Online != nil {
			row[1] = show.Bool(*d.Online)
		}
		if age := max(0, now.Sub(d.AsOf)); !d.AsOf.IsZero() {
			row[2] = show.Int(int64(age.Seconds())).Shown(show.Age(age))
		}
		for _, f := range c.fields {
			row = append(row, f.cell(d))
		}
		if !c.brief {
			row = append(row, show.Time(d.AsOf.Truncate(time.Second)), show.Labels(d.Labels))
		}
		listing.Add(row...)
	}
	return listing
}
