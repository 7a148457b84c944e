package console

import (
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"
)

const signInPath, signOutPath = "/signin", "/signout"

// A SignInPage renders the form, which posts the fields token and next.
type SignInPage func(w http.ResponseWriter, r *http.Request, status int, next, problem string)

// cookieName differs for each token, since a browser shares cookies between the ports of a host.
func cookieName(token string) string { return "outvane-" + sign(token, "cookie")[:8] }

func sessionOf(r *http.Request, token string) string {
	cookie, err := r.Cookie(cookieName(token))
	if err != nil {
		return ""
	}
	return cookie.Value
}

// setCookie trusts X-Forwarded-Proto: a client that forges it weakens only its own cookie.
func setCookie(w http.ResponseWriter, r *http.Request, token, value string, lifetime time.Duration) {
	secure := r.TLS != nil
	if scheme := r.Header.Get("X-Forwarded-Proto"); scheme != "" {
		secure = strings.HasPrefix(strings.ToLower(scheme), "https")
	}
	secure = secure || strings.HasPrefix(r.Header.Get("Origin"), "https:")
	// Lax lets a shared link open. No GET changes anything.
	http.SetCookie(w, &http.Cookie{ //nolint:gosec // over plain HTTP, a browser would drop a secure one
		Name: cookieName(token), Value: value, Path: "/", MaxAge: int(lifetime.Seconds()), HttpOnly: true, Secure: secure, SameSite: http.SameSiteLaxMode,
	})
}

// localPath returns next if it is a path on this console, and otherwise "/".
// Browsers read a backslash as a slash, and skip control characters.
func localPath(next string) string {
	u, err := url.Parse(next)
	if err != nil || !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || u.Path == signInPath ||
		strings.ContainsFunc(next, func(r rune) bool { return r == '\\' || unicode.IsControl(r) }) {
		return "/"
	}
	return next
}

// signIn shows the form, and starts a session for a posted token or a ticket.
func (s *Server) signIn(page SignInPage) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(clientTimeout))
		next, ticket := localPath(r.FormValue("next")), r.URL.Query().Get("ticket")
		token, err := s.token()
		switch posted := r.Method == http.MethodPost; {
		case err != nil:
			page(w, r, err.status, next, "The bridge cannot read the console's token. Its log says why.")
			return
		case token == "":
		case posted && sameToken(token, strings.TrimSpace(r.PostFormValue("token"))), ticket != "" && s.sessions.useTicket(token, ticket):
			setCookie(w, r, token, s.sessions.begin(token), sessionLifetime)
		case posted:
			s.log.Warn().Str("from", r.RemoteAddr).Msg("someone tried to sign in to the console with a wrong token")
			page(w, r, http.StatusUnauthorized, next, "That is not the console's token.")
			return
		case s.sessions.valid(token, sessionOf(r, token)):
		case ticket != "":
			page(w, r, http.StatusUnauthorized, next, "That address has been used, or is over a minute old. Run outvane console again, or give the token.")
			return
		default:
			page(w, r, http.StatusOK, next, "")
			return
		}
		http.Redirect(w, r, next, http.StatusSeeOther) //nolint:gosec // localPath has checked it
	}
}

func (s *Server) signOut(w http.ResponseWriter, r *http.Request) {
	if token, _ := s.token(); token != "" && s.sessions.valid(token, sessionOf(r, token)) {
		s.sessions.end(sessionOf(r, token))
		setCookie(w, r, token, "", -time.Second)
	}
	http.Redirect(w, r, signInPath, http.StatusSeeOther)
}

// newTicket issues a one-time sign-in code, or none if the console has no token. It needs the token
// itself: with a ticket, the holder of a session could get back in after its sign-out.
func (s *Server) newTicket(w http.ResponseWriter, r *http.Request) {
	var answer struct {
		Ticket string `json:"ticket,omitempty"`
	}
	token, err := s.token()
	if err == nil && token != "" {
		var ok bool
		if !sameToken(token, requestToken(r)) {
			err = errNoToken
		} else if answer.Ticket, ok = s.sessions.newTicket(token); !ok {
			err = &apiError{http.StatusTooManyRequests, "unavailable", "too many tickets are unused: try again in a minute"}
		}
	}
	if err != nil {
		writeError(w, err)
		return
	}
	_ = writeJSON(w, answer)
}
