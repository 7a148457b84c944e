package conditions

import (
	"fmt"
	"time"
)

// Thresholds say when each condition turns true. Start from [Defaults].
type Thresholds struct {
	MemoryUsedPercent float64 `yaml:"memoryUsedPercent"`
	DiskUsedPercent   float64 `yaml:"diskUsedPercent"`
	InodesUsedPercent float64 `yaml:"inodesUsedPercent"`
	PIDsUsedPercent   float64 `yaml:"pidsUsedPercent"`
	BufferUsedPercent float64 `yaml:"bufferUsedPercent"`
	// LifeUsedPercent is the share of its rated life at which a flash disk counts as worn.
	LifeUsedPercent float64 `yaml:"lifeUsedPercent"`
	// HysteresisPercent is how many points under its threshold a share must fall to clear.
	HysteresisPercent float64 `yaml:"hysteresisPercent"`

	// A sensor is hot at Celsius, or at CriticalMarginCelsius under its own critical point if that is lower.
	Celsius               float64  `yaml:"celsius"`
	CriticalMarginCelsius float64  `yaml:"criticalMarginCelsius"`
	HysteresisCelsius     float64  `yaml:"hysteresisCelsius"`
	IgnoreSensors         []string `yaml:"ignoreSensors"`

	// ReadOnlyMounts are meant to be read-only, even if they were writable once.
	ReadOnlyMounts []string `yaml:"readOnlyMounts"`
	// ClockOffset is how far the clock may be from the bridge's. It clears at half of that.
	ClockOffset time.Duration `yaml:"clockOffset"`
	// CertificateLeft is the least time that the client certificate should have left.
	CertificateLeft time.Duration `yaml:"certificateLeft"`
	// ClearAfter is the hysteresis of a reading that is only on or off: how long it must stay off.
	// It is also how long a fault's reading may be missing before the condition is unknown.
	ClearAfter time.Duration `yaml:"clearAfter"`
}

// Defaults returns the thresholds that apply where the config is silent.
func Defaults() Thresholds {
	return Thresholds{
		MemoryUsedPercent:     95,
		DiskUsedPercent:       90,
		InodesUsedPercent:     95,
		PIDsUsedPercent:       90,
		BufferUsedPercent:     80,
		LifeUsedPercent:       80,
		HysteresisPercent:     5,
		Celsius:               85,
		CriticalMarginCelsius: 5,
		HysteresisCelsius:     5,
		ClockOffset:           10 * time.Second,
		CertificateLeft:       30 * 24 * time.Hour,
		ClearAfter:            time.Minute,
	}
}

// Validate says what is wrong with the first bad threshold.
func (t Thresholds) Validate() error {
	// Each test is written so that NaN fails it.
	share := func(v float64) bool { return v > t.HysteresisPercent && v <= 100 }
	shareHint := fmt.Sprintf("a number above hysteresisPercent (%g), up to 100", t.HysteresisPercent)
	for _, field := range []struct {
		key   string
		valid bool
		hint  string
	}{
		{"hysteresisPercent", t.HysteresisPercent >= 0 && t.HysteresisPercent < 100, "a number from 0 to under 100"},
		{"memoryUsedPercent", share(t.MemoryUsedPercent), shareHint},
		{"diskUsedPercent", share(t.DiskUsedPercent), shareHint},
		{"inodesUsedPercent", share(t.InodesUsedPercent), shareHint},
		{"pidsUsedPercent", share(t.PIDsUsedPercent), shareHint},
		{"bufferUsedPercent", share(t.BufferUsedPercent), shareHint},
		{"lifeUsedPercent", t.LifeUsedPercent > 0 && t.LifeUsedPercent <= 100, "a number above 0, up to 100"},
		{"celsius", t.Celsius > 0 && t.Celsius <= 200, "a number above 0, up to 200"},
		{"criticalMarginCelsius", t.CriticalMarginCelsius >= 0 && t.CriticalMarginCelsius <= 50, "a number from 0 to 50"},
		{"hysteresisCelsius", t.HysteresisCelsius >= 0 && t.HysteresisCelsius <= 50, "a number from 0 to 50"},
		{"clockOffset", t.ClockOffset >= time.Second, "a duration of 1s or more"},
		{"certificateLeft", t.CertificateLeft >= 0, "a duration of 0s or more, as in 720h"},
		{"clearAfter", t.ClearAfter >= 0, "a duration of 0s or more"},
	} {
		if !field.valid {
			return fmt.Errorf("thresholds.%s is out of range: use %s", field.key, field.hint)
		}
	}
	return nil
}
