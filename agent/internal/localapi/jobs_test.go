package localapi

import (
	"net/http"
	"testing"
)

func TestTheResultOfAJobThatIsGoneOutlastsItsWithdrawal(t *testing.T) {
	const result = `{"status":{"conditions":[{"type":"Complete","status":"True"}]}}`
	d := newRealDevice(t)
	d.send("PUT", "job", `{"status":{"active":1}}`)
	d.send("DELETE", "job", "")
	expect(t, d.call("GET", "job", ""), http.StatusNotFound, "source: has no report")
	d.send("PUT", "job", result)
	d.send("DELETE", "job", "")
	d.has("job", result)
}
