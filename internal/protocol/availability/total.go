package availability

// Total adds up devices. It counts in seconds, since a month of 10,000 devices overflows a time.Duration.
type Total struct {
	Devices, Outages  int
	Up, Down, Unknown float64
	// By divides Down among the causes.
	By map[Cause]float64
}

// Sum adds up devices.
func Sum(devices ...*Device) Total {
	t := Total{Devices: len(devices), By: map[Cause]float64{}}
	for _, d := range devices {
		t.Outages += len(d.Outages)
		t.Up, t.Down, t.Unknown = t.Up+d.Up.Seconds(), t.Down+d.Down.Seconds(), t.Unknown+d.Unknown.Seconds()
		for _, o := range d.Outages {
			for _, cause := range Causes {
				t.By[cause] += o.Part(cause).Seconds()
			}
		}
	}
	return t
}

// Availability is the share of the judged time that was up. Unknown time counts neither way.
func (t Total) Availability() (ratio float64, known bool) {
	if t.Up+t.Down == 0 {
		return 0, false
	}
	return t.Up / (t.Up + t.Down), true
}
