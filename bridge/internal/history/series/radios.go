package series

import "github.com/outvane/outvane/topics"

// radioStates are the series made from a radio's text fields.
var radioStates = []section{
	each(radioNetworks, []string{"interface", "technology", "operator"},
		gauge("radio_info", "1, with the network that the radio is on.", func(topics.Radio) reading { return is(1) }),
	),
}

var radioNetworks = within(func(s *topics.Sample) []topics.Radio { return s.Radios }, func(r topics.Radio) string { return r.Interface },
	func(out rows[topics.Radio], r topics.Radio, name string) {
		out.add(r, name, labelValue(r.Technology), labelValue(r.Operator))
	})
