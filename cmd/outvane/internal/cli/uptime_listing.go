package cli

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/outvane/outvane/internal/protocol/availability"
	"github.com/outvane/outvane/internal/show"
)

// uptimeListing has a row for each device, or for each value of a label.
func uptimeListing(devices []*availability.Device, by string) *show.Listing {
	columns := slices.Concat([]string{"availability", "upSeconds", "downSeconds", "unknownSeconds", "outages"}, availability.CauseColumns)
	if by == "" {
		columns = slices.Insert(columns, 0, "device")
	} else if columns = slices.Insert(columns, 0, "devices"); slices.Contains(columns, by) {
		columns = slices.Insert(columns, 0, availability.LabelName(by))
	} else {
		columns = slices.Insert(columns, 0, by)
	}
	listing := show.NewListing(columns...)
	for _, r := range availability.GroupBy(devices, by) {
		cells := []show.Cell{show.String(r.Name)}
		if by != "" {
			cells = append(cells, show.Int(r.Devices))
		}
		share := show.Cell{}
		if ratio, known := r.Availability(); known {
			share = show.Float(ratio).Shown(percent(ratio))
		}
		cells = append(cells, share, show.Seconds(r.Up), show.Seconds(r.Down), show.Seconds(r.Unknown), show.Int(r.Outages))
		for _, cause := range availability.Causes {
			cells = append(cells, show.Seconds(r.By[cause]))
		}
		listing.Add(cells...)
	}
	return listing
}

// percent rounds down, so that only a device with no outage has 100%.
func percent(ratio float64) string { return fmt.Sprintf("%.3f%%", math.Floor(ratio*1e5+1e-9)/1e3) }

// outageListing has the oldest first. An outage from which the device has not come back has no end.
func outageListing(devices []*availability.Device) *show.Listing {
	type row struct {
		device string
		*availability.Outage
	}
	var rows []row
	for _, d := range devices {
		for i := range d.Outages {
			rows = append(rows, row{d.Name, &d.Outages[i]})
		}
	}
	slices.SortStableFunc(rows, func(a, b row) int { return a.Start.Compare(b.Start) })
	listing := show.NewListing(slices.Concat([]string{"device", "start", "end", "downSeconds", "cause"}, availability.CauseColumns, []string{"evidence"})...)
	for _, r := range rows {
		end := show.Time(r.End)
		if r.Open {
			end = show.Cell{}
		}
		cells := []show.Cell{show.String(r.device), show.Time(r.Start), end, show.Seconds(r.Down.Seconds()), show.String(string(r.Cause()))}
		for _, cause := range availability.Causes {
			cells = append(cells, show.Seconds(r.Part(cause).Seconds()))
		}
		listing.Add(append(cells, show.Strings(r.Evidence).Shown(strings.Join(r.Evidence, ", ")))...)
	}
	return listing
}
