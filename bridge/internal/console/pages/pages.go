// Package pages renders the console's views as HTML. Each page works without its script, which only
// refreshes it and shows times in the local zone. `make generate` turns the .templ files into Go.
package pages

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/a-h/templ"

	"github.com/outvane/outvane/bridge/internal/console/view"
)

// ContentSecurityPolicy allows nothing inline, and nothing from elsewhere.
const ContentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Register adds every page, and their assets.
func Register(mux *http.ServeMux, source view.Source) {
	handle := func(pattern, section string, build func(*http.Request, url.Values) (page, error)) {
		mux.Handle("GET "+pattern, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			code := http.StatusOK
			p, err := build(r, r.URL.Query())
			if err != nil {
				code, p = errorPage(err, source.Status(), r.URL.EscapedPath())
			}
			p.section = section
			write(w, r.WithContext(context.WithValue(r.Context(), fleetKey{}, p.status.Fleet)), code, layout(p))
		}))
	}
	s := site{source}
	handle("/{$}", "/", s.fleet)
	handle("/devices/{name}", "/", s.device)
	handle("/objects", "/objects", s.objects)
	handle("/objects/{kind}/{name}", "/objects", s.object)
	handle("/objects/{kind}/{namespace}/{name}", "/objects", s.object)
	handle("/events", "/events", s.events)
	handle("/availability", "/availability", s.availability)
	handle("/joining", "/joining", s.joining)
	handle("/{other}", "", func(*http.Request, url.Values) (page, error) { return page{}, view.ErrNotFound })
	mux.Handle("GET "+AssetsPath+"{name}", http.HandlerFunc(serveAsset))
}

// SignIn writes the form, which posts token and next to /signin. Problem is empty at the first try.
func SignIn(w http.ResponseWriter, r *http.Request, code int, next, problem string) {
	write(w, r, code, signIn(next, problem))
}

func write(w http.ResponseWriter, r *http.Request, code int, c templ.Component) {
	w.Header().Set("Content-Security-Policy", ContentSecurityPolicy)
	templ.Handler(c, templ.WithStatus(code)).ServeHTTP(w, r)
}

// page is what the layout needs.
type page struct {
	title, section string
	status         view.Status
	// refresh is zero for the usual period.
	refresh time.Duration
	body    templ.Component
}

const (
	usualRefresh = 5 * time.Second
	// slowRefresh is for a page that reads the history of the whole fleet.
	slowRefresh = 30 * time.Second
)

func errorPage(err error, status view.Status, path string) (int, page) {
	p := page{status: status}
	if bad, ok := errors.AsType[*view.ParameterError](err); ok {
		p.title = "This address has a mistake"
		p.body = failure(p.title, bad.Error()+".", path, "Open the page without its filters")
		return http.StatusBadRequest, p
	}
	if errors.Is(err, view.ErrNotFound) {
		p.title = "Not found"
		p.body = failure(p.title, "The bridge knows nothing by this name. It may be misspelled, or have been retired or deleted.", "/", "Go to the fleet")
		return http.StatusNotFound, p
	}
	p.title = "The bridge cannot show this page"
	p.body = failure(p.title, err.Error()+". This page tries again by itself, and the bridge's log may say more.", "/", "Go to the fleet")
	return http.StatusServiceUnavailable, p
}

type site struct{ source view.Source }

func (s site) fleet(r *http.Request, q url.Values) (page, error) {
	f, err := view.ParseFleetFilter(q)
	if err != nil {
		return page{}, err
	}
	v, err := s.source.Fleet(r.Context(), f)
	return page{title: "Fleet", status: v.Status, body: fleetPage(v, f)}, err
}

func (s site) device(r *http.Request, q url.Values) (page, error) {
	span, err := view.ParseRange(q, view.DeviceRange)
	if err != nil {
		return page{}, err
	}
	v, err := s.source.Device(r.Context(), r.PathValue("name"), span)
	return page{title: v.Name, status: v.Status, body: devicePage(v, span)}, err
}

func (s site) objects(r *http.Request, q url.Values) (page, error) {
	f, err := view.ParseObjectsFilter(q)
	if err != nil {
		return page{}, err
	}
	v, err := s.source.Objects(r.Context(), f)
	return page{title: "Objects", status: v.Status, body: objectsPage(v, f)}, err
}

func (s site) object(r *http.Request, q url.Values) (page, error) {
	f, err := view.ParseObjectFilter(q)
	if err != nil {
		return page{}, err
	}
	v, err := s.source.Object(r.Context(), view.ObjectRef{Kind: r.PathValue("kind"), Namespace: r.PathValue("namespace"), Name: r.PathValue("name")}, f)
	return page{title: v.KindName + " " + v.Name, status: v.Status, body: objectPage(v)}, err
}

func (s site) events(r *http.Request, q url.Values) (page, error) {
	f, err := view.ParseEventsFilter(q)
	if err != nil {
		return page{}, err
	}
	v, err := s.source.Events(r.Context(), f)
	return page{title: "Alerts and events", status: v.Status, body: eventsPage(v, f)}, err
}

func (s site) availability(r *http.Request, q url.Values) (page, error) {
	f, err := view.ParseAvailabilityFilter(q)
	if err != nil {
		return page{}, err
	}
	v, err := s.source.Availability(r.Context(), f)
	return page{title: "Availability", status: v.Status, refresh: slowRefresh, body: availabilityPage(v, f)}, err
}

func (s site) joining(r *http.Request, q url.Values) (page, error) {
	f, err := view.ParseJoiningFilter(q)
	if err != nil {
		return page{}, err
	}
	v, err := s.source.Joining(r.Context(), f)
	return page{title: "Joining", status: v.Status, body: joiningPage(v)}, err
}
