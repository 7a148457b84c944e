package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"

	"github.com/outvane/outvane/bridge/internal/console/view"
	"github.com/outvane/outvane/internal/protocol/availability"
	"github.com/outvane/outvane/internal/show"
)

// ServeViews adds each page's data as JSON, availability as CSV, and the sign-in.
func (s *Server) ServeViews(source view.Source, signIn SignInPage) {
	object := func(w http.ResponseWriter, r *http.Request) error {
		ref := view.ObjectRef{Kind: r.PathValue("kind"), Namespace: r.PathValue("namespace"), Name: r.PathValue("name")}
		return asJSON(view.ParseObjectFilter, func(ctx context.Context, f view.ObjectFilter) (view.Object, error) { return source.Object(ctx, ref, f) })(w, r)
	}
	device := func(w http.ResponseWriter, r *http.Request) error {
		parse := func(q url.Values) (view.Range, error) { return view.ParseRange(q, view.DeviceRange) }
		return asJSON(parse, func(ctx context.Context, in view.Range) (view.Device, error) {
			return source.Device(ctx, r.PathValue("name"), in)
		})(w, r)
	}
	for path, handle := range map[string]handler{
		"/v1/status":                            func(w http.ResponseWriter, _ *http.Request) error { return writeJSON(w, source.Status()) },
		"/v1/fleet":                             asJSON(view.ParseFleetFilter, source.Fleet),
		"/v1/devices/{name}":                    device,
		"/v1/objects":                           asJSON(view.ParseObjectsFilter, source.Objects),
		"/v1/objects/{kind}/{name}":             object,
		"/v1/objects/{kind}/{namespace}/{name}": object,
		"/v1/timeline":                          asJSON(view.ParseEventsFilter, source.Events),
		"/v1/availability":                      asJSON(view.ParseAvailabilityFilter, source.Availability),
		"/v1/joining":                           asJSON(view.ParseJoiningFilter, source.Joining),
		"/availability.csv":                     func(w http.ResponseWriter, r *http.Request) error { return availabilityCSV(w, r, source) },
	} {
		s.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
			if err := handle(w, r); err != nil {
				writeError(w, viewError(err))
			}
		})
	}
	s.Handle("GET "+signInPath, s.signIn(signIn))
	s.Handle("POST "+signInPath, s.signIn(signIn))
	s.HandleFunc("POST "+signOutPath, s.signOut)
	s.HandleFunc("POST /v1/tickets", s.newTicket)
}

func asJSON[F, V any](parse func(url.Values) (F, error), read func(context.Context, F) (V, error)) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		filter, err := parse(r.URL.Query())
		if err != nil {
			return err
		}
		v, err := read(r.Context(), filter)
		if err != nil {
			return err
		}
		return writeJSON(w, v)
	}
}

func viewError(err error) *apiError {
	if parameter, ok := errors.AsType[*view.ParameterError](err); ok {
		return classify(badParameter(parameter.Name, "%s", parameter.Hint))
	}
	if errors.Is(err, view.ErrNotFound) {
		return &apiError{http.StatusNotFound, "not_found", "the bridge knows nothing of that name"}
	}
	return &apiError{http.StatusServiceUnavailable, "unavailable", err.Error()}
}

// availabilityCSV has the columns of `outvane uptime`. With no data it fails, since an empty file could be read as a fleet with no outage.
func availabilityCSV(w http.ResponseWriter, r *http.Request, source view.Source) error {
	filter, err := view.ParseAvailabilityFilter(r.URL.Query())
	if err != nil {
		return err
	}
	filter.Page = view.AllPages
	v, err := source.Availability(r.Context(), filter)
	if err != nil {
		return err
	} else if v.Missing != "" {
		return errors.New(v.Missing)
	}
	columns := slices.Concat([]string{"devices", "availability", "upSeconds", "downSeconds", "unknownSeconds", "outages"}, availability.CauseColumns)
	name := cmp.Or(filter.By, "device")
	if slices.Contains(columns, name) {
		name = availability.LabelName(name)
	}
	listing := show.NewListing(slices.Concat([]string{name}, columns, []string{"from", "to"})...)
	for _, row := range v.Rows {
		var ratio show.Cell
		if row.Ratio != nil {
			ratio = show.Float(*row.Ratio)
		}
		cells := []show.Cell{
			show.String(row.Name), show.Int(row.Devices), ratio, show.Seconds(row.UpSeconds), show.Seconds(row.DownSeconds), show.Seconds(row.UnknownSeconds), show.Int(row.Outages),
		}
		for _, cause := range availability.Causes {
			cells = append(cells, show.Seconds(row.DownBy[string(cause)]))
		}
		listing.Add(append(cells, show.Time(v.From), show.Time(v.To))...)
	}
	w.Header().Set("Content-Type", "text/csv; charset=utf-8")
	w.Header().Set("Content-Disposition", `attachment; filename="availability.csv"`)
	_ = listing.Write(deadlineWriter{w}, show.AsCSV) // only the client can make the write fail
	return nil
}
