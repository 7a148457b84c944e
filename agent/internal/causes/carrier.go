package causes

// The kernel's ARPHRD_ types.
const (
	typeCAN = 280
	typePPP = 512
)

// NoCarrier reports whether the machine has network ports, radios or modems, and none of them has a link.
// Bridges and tunnels do not count: they are up whatever the cable does.
func (h Host) NoCarrier() bool {
	found := false
	for _, dir := range entries(h.Sys, "class/net") {
		if kind, _ := number(dir, "type"); kind == typePPP || kind != typeCAN && exists(dir, "device") {
			if text(dir, "carrier") == "1" { // the read fails for an interface that is down
				return false
			}
			found = true
		}
	}
	return found
}
