package hw

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/outvane/outvane/hw/systembus"
	"github.com/outvane/outvane/topics"
)

// Cellular modems in `radios`, and the inventory's `modems`, from ModemManager. It is asked only on a device with a modem's driver in use.
func init() { register[modemCollector]("modems", time.Minute) }

const modemManager = "org.freedesktop.ModemManager1"

type modemCollector struct{ known []topics.ModemInfo }

func (p *modemCollector) read(h *host, s *snapshot) error {
	if !mayHaveModem(h) {
		p.known = nil
		return nil
	}
	objects, err := askModemManager(h)
	if err != nil && !systembus.Absent(err) {
		s.inventory.Modems = p.known // the inventory keeps the modems, but the sample has no signal
		return fmt.Errorf("asking ModemManager: %w", err)
	}
	p.known = nil
	for _, object := range objects {
		if modem := object[modemManager+".Modem"]; modem != nil {
			info := modemInfo(modem)
			p.known, s.Radios = append(p.known, info), append(s.Radios, modemRadio(info.Name, object))
		}
	}
	p.known = sorted(p.known, func(m topics.ModemInfo) string { return m.Name })
	s.inventory.Modems, s.Radios = p.known, sorted(s.Radios, func(r topics.Radio) string { return r.Interface })
	return nil
}

// mayHaveModem reports whether there is a modem's interface, or a device of a driver that modems use.
func mayHaveModem(h *host) bool {
	return slices.ContainsFunc([]string{"qmi_wwan", "cdc_mbim", "cdc_acm", "option", "qcserial", "sierra"}, func(driver string) bool {
		return len(entries(h.sysPath("bus/usb/drivers/"+driver), "*:*")) > 0
	}) || len(entries(h.sysPath("class/wwan"), "*")) > 0 || len(entries(h.sysPath("class/net"), "ww*", "ppp*", "rmnet*")) > 0
}

// askModemManager connects anew for each reading, since an open connection costs two goroutines.
func askModemManager(h *host) (map[string]map[string]systembus.Properties, error) {
	ctx, cancel := context.WithTimeout(context.Background(), h.Timeout/2)
	defer cancel()
	bus, err := systembus.Dial(ctx, h.rootDir, nil)
	if err != nil {
		return nil, err
	}
	defer bus.Close()
	return bus.ManagedObjects(ctx, modemManager, "/org/freedesktop/ModemManager1")
}

func textProperty(p systembus.Properties, name string) string {
	text, _ := systembus.Value[string](p, name)
	return clean(text)
}

func modemInfo(modem systembus.Properties) topics.ModemInfo {
	const netPort uint32 = 2
	var nets []string
	ports, _ := systembus.Value[[][]any](modem, "Ports")
	for _, port := range ports {
		if len(port) == 2 && port[1] == netPort {
			name, _ := port[0].(string)
			nets = append(nets, clean(name))
		}
	}
	name := textProperty(modem, "PrimaryPort")
	if len(nets) > 0 {
		name = slices.Min(nets)
	}
	return topics.ModemInfo{
		Name:     cmp.Or(name, "modem"),
		Model:    clean(textProperty(modem, "Manufacturer") + " " + textProperty(modem, "Model")),
		Firmware: textProperty(modem, "Revision"),
		IMEI:     textProperty(modem, "EquipmentIdentifier"),
	}
}

// The bits of MMModemAccessTechnology, newest first, each with its property in the Signal interface.
var accessTechnologies = []struct {
	bits         uint32
	name, signal string
}{
	{1 << 15, "5g", "Nr5g"},
	{1 << 17, "nb-iot", "Lte"},
	{1 << 16, "lte-m", "Lte"},
	{1 << 14, "lte", "Lte"},
	{0b111 << 11, "evdo", "Evdo"},
	{1 << 10, "cdma", "Cdma"},
	{0b11111 << 5, "umts", "Umts"},
	{0b1111 << 1, "gsm", "Gsm"},
}

func modemRadio(name string, object map[string]systembus.Properties) topics.Radio {
	const connected = 11 // of MMModemState
	modem := object[modemManager+".Modem"]
	state, _ := systembus.Value[int32](modem, "State")
	radio := topics.Radio{Interface: name, Connected: state == connected, Operator: textProperty(object[modemManager+".Modem.Modem3gpp"], "OperatorName")}
	// The second value says whether the first is recent.
	if quality, _ := systembus.Value[[]any](modem, "SignalQuality"); len(quality) == 2 && quality[1] == true {
		if percent, ok := quality[0].(uint32); ok && percent <= 100 {
			radio.QualityPercent = new(float64(percent))
		}
	}
	inUse, _ := systembus.Value[uint32](modem, "AccessTechnologies")
	for _, t := range accessTechnologies {
		if inUse&t.bits == 0 {
			continue
		}
		radio.Technology = cmp.Or(radio.Technology, t.name)
		// With both 5G and LTE in use, a modem may have only LTE's figures.
		signal, _ := systembus.Value[systembus.Properties](object[modemManager+".Modem.Signal"], t.signal)
		radio.SignalDBm, radio.RSRPDBm = decibels(signal, "rssi", -150, -1), decibels(signal, "rsrp", -160, -1)
		radio.RSRQDB, radio.SNRDB = decibels(signal, "rsrq", -45, 20), decibels(signal, "snr", -30, 50)
		if cmp.Or(radio.SignalDBm, radio.RSRPDBm) != nil {
			break
		}
	}
	return radio
}

// decibels returns nil for a value outside least..most, such as the -32768 that modems give for "unknown".
func decibels(signal systembus.Properties, name string, least, most float64) *float64 {
	if v, ok := systembus.Value[float64](signal, name); ok && v >= least && v <= most {
		return new(round(v, 1))
	}
	return nil
}
