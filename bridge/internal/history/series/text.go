package series

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"strings"
	"unicode"
)

// maxLabelBytes bounds a label value, well below the limits of hosted receivers.
const maxLabelBytes = 256

// labelValue makes a device's text fit to be a label value. Text that had to
// change ends in a checksum of the original, so that different texts stay apart.
func labelValue(text string) string {
	clean := strings.Map(func(r rune) rune { // Map also replaces invalid UTF-8
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
	if clean == text && len(text) <= maxLabelBytes {
		return text
	}
	return withSuffix(clean, fmt.Sprintf("~%08x", crc32.ChecksumIEEE([]byte(text))))
}

func withSuffix(text, suffix string) string {
	if room := maxLabelBytes - len(suffix); len(text) > room {
		text = strings.ToValidUTF8(text[:room], "")
	}
	return text + suffix
}

// uniqueNames gives the things in one list a label value each. A second "cpu" becomes
// "cpu#2": leaving it out might hide the sensor that is hot.
type uniqueNames map[string]int

func (uses uniqueNames) name(text string) string {
	base := cmp.Or(labelValue(text), "unnamed")
	name := base
	for uses[name] > 0 {
		uses[base]++
		name = withSuffix(base, fmt.Sprintf("#%d", uses[base]))
	}
	uses[name] = 1
	return name
}
