package localapi

import (
	"cmp"
	"net/http"
	"path"

	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/topics"
)

const (
	maxResourceBytes = 8 << 10
	maxQuantity      = 1 << 53
)

type resource struct {
	Name     string `json:"name"`
	Quantity int64  `json:"quantity"`
	Health   string `json:"health,omitempty"`
}

func (a *api) putResource(w http.ResponseWriter, r *http.Request) (any, error) {
	name, err := resourceInPath(r)
	if err != nil {
		return nil, err
	}
	data, err := readBody(w, r, maxResourceBytes)
	if err != nil {
		return nil, err
	}
	announced, err := parseResource(name, data)
	if err != nil {
		return nil, err
	}
	return announced, a.device.Announce(name, announced.Quantity, announced.Health)
}

func (a *api) deleteResource(_ http.ResponseWriter, r *http.Request) (any, error) {
	name, err := resourceInPath(r)
	if err != nil {
		return nil, err
	}
	return resource{Name: name}, a.device.Retract(name)
}

func resourceInPath(r *http.Request) (string, error) {
	name := path.Join(r.PathValue("domain"), r.PathValue("name"))
	if err := input.CheckResourceName(name); err != nil {
		return "", invalid("name: %v", err)
	}
	return name, nil
}

func parseResource(name string, data []byte) (resource, error) {
	const amount = "a whole number from 0 to 2^53, without quotes"
	r := resource{Name: name, Quantity: -1}
	body, err := parseBody(data)
	err = cmp.Or(err, body.allowOnly("quantity", "health"), get(body, "quantity", amount, (*integer)(&r.Quantity)), get(body, "health", "text", &r.Health))
	switch {
	case err != nil:
		return r, err
	case r.Quantity < 0 || r.Quantity > maxQuantity:
		return r, invalid("quantity: must be %s", amount)
	case len(r.Health) > topics.MaxTextBytes:
		return r, invalid("health: is longer than %d bytes", topics.MaxTextBytes)
	}
	return r, nil
}
