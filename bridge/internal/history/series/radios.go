package series

import (
	"github.com/outvane/outvane/internal/protocol/history"
	"github.com/outvane/outvane/topics"
)

// radioStates are the series that stand for a radio's texts.
var radioStates = []section{
	each(radioNetworks, []string{"interface", "technology", "operator"},
		gauge("radio_info", "1, with the network that the radio is on.", func(topics.Radio) reading { return is(1) }),
	),
}

var radios = list(func(s *topics.Sample) []topics.Radio { return s.Radios }, func(r topics.Radio) string { return r.Interface })

func radioNetworks(r history.Record) []row[topics.Radio] {
	rows := radios(r)
	for i, radio := range rows {
		rows[i].labels = append(radio.labels, labelValue(radio.item.Technology), labelValue(radio.item.Operator))
	}
	return rows
}
