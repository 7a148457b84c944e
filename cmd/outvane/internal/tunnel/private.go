package tunnel

import (
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"sync/atomic"
)

// Private keeps the other users of this machine out of a console that has no token. It admits only the browser
// that first opens the returned path, and redirects it to page. The path works once, since `ps` may show it.
func Private(console http.Handler, page string) (_ http.Handler, entry string) {
	entry = "/enter/" + rand.Text()
	// Cookies are shared among ports, so each forward has a name of its own.
	cookie := &http.Cookie{Name: "outvane_forward_" + rand.Text()[:8], Value: rand.Text(), Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode}
	var used atomic.Bool
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		sent, err := r.Cookie(cookie.Name)
		admitted := err == nil && equal(sent.Value, cookie.Value)
		switch {
		case equal(r.URL.Path, entry) && (admitted || !used.Swap(true)):
			http.SetCookie(w, cookie)
			http.Redirect(w, r, page, http.StatusSeeOther)
		case admitted, r.Method == http.MethodPost && r.URL.Path == "/v1/tickets": // with no token, this request only proves that the console answers
			console.ServeHTTP(w, r)
		default:
			http.Error(w, "This port serves only the browser that first opened its address. Run outvane console for another.", http.StatusForbidden)
		}
	}), entry
}

func equal(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }
