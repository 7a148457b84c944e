package pages

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"sync"
)

// AssetsPath is the URL prefix of the stylesheet, the scripts and the icon. The sign-in page needs them, so they need no token.
const AssetsPath = "/assets/"

//go:embed assets
var assets embed.FS

// assetsVersion is a hash in the assets' URLs, so that a browser can cache them. An open page reloads when it changes.
var assetsVersion = sync.OnceValue(func() string {
	sum := sha256.New()
	names, _ := fs.Glob(assets, "assets/*")
	for _, name := range names {
		content, _ := assets.ReadFile(name)
		sum.Write(content)
	}
	return fmt.Sprintf("%.6x", sum.Sum(nil))
})

func asset(name string) string { return AssetsPath + name + "?v=" + assetsVersion() }

func serveAsset(w http.ResponseWriter, r *http.Request) {
	if r.URL.Query().Get("v") == assetsVersion() {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, assets, "assets/"+r.PathValue("name"))
}
