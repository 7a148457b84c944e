package topics

// Part is a piece of a payload that is too large for the link or the broker. It travels
// alone in a [Report] or an [Assignment], and only to a reader that has said it accepts parts.
type Part struct {
	// Kind, Digest and Size are those of the whole payload.
	Kind   Kind   `json:"kind"`
	Digest Digest `json:"digest"`
	Size   int64  `json:"size"`
	// Text is the payload's bytes from Offset on.
	Offset int64  `json:"offset"`
	Text   string `json:"text"`
}

// Receipt tells the bridge which of its messages the device has received. The bridge uses it for flow control.
type Receipt struct {
	// Digest is that of the last message that the device received on its assignment topic, or of a [Resync] with Held.
	Digest Digest `json:"digest"`
	// Offset, after a part, is how many bytes of the whole payload the device has.
	Offset int64 `json:"offset,omitempty"`
}
