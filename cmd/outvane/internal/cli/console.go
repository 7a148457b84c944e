package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/outvane/outvane/cmd/outvane/internal/inspect"
	"github.com/outvane/outvane/cmd/outvane/internal/tunnel"
	"github.com/outvane/outvane/internal/config"
	"github.com/outvane/outvane/internal/input"
	"github.com/outvane/outvane/internal/show"
)

const localConsole = "http://localhost:9465"

type consoleOptions struct {
	url, tokenFile, namespace string
	tls                       config.TLS
	port                      uint16
	noBrowser                 bool
}

func consoleCommand(s *settings) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "console [DEVICE]",
		Short: "Open the console in a browser",
		Long: `Open the console in a browser, and sign in if it has a token.

With a cluster, it finds the fleet's bridge and forwards a port to it until Ctrl-C.
With none, or if the bridge runs on this machine, it opens ` + localConsole + `.
In a pipe, it only prints the address.`,
		Example: `  outvane console
  outvane console pi-7
  outvane console --url https://edge.example.com --token-file token`,
		Args:              argCount(0, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var o consoleOptions
	flags := cmd.Flags()
	flags.StringVar(&o.url, "url", "", "the `URL` of the bridge's --console-listen, to use no cluster")
	flags.StringVar(&o.tokenFile, "token-file", "", "a `file` with the console's token; without it, the chart's Secret is read")
	flags.StringVar(&o.tls.CAFile, "url-ca-file", "", "a PEM `file` with the authority of that URL's certificate")
	flags.StringVarP(&o.namespace, "namespace", "n", "", "the bridge's `namespace`; without it, all are searched")
	flags.Uint16Var(&o.port, "port", 0, "the local `port` to forward; 0 takes a free one")
	flags.BoolVar(&o.noBrowser, "no-browser", false, "only print the address")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		page, token := "/", ""
		if len(args) == 1 {
			if err := input.CheckName(args[0]); err != nil {
				return fmt.Errorf("the device's name: %w", err)
			}
			page = "/devices/" + args[0]
		}
		if o.tokenFile != "" {
			if token, err = config.ReadSecret(o.tokenFile); err != nil {
				return fmt.Errorf("--token-file: %w", err)
			}
		}
		if o.url == "" {
			cluster, err := s.cluster()
			if err == nil {
				err = o.forward(cmd, cluster, s.fleet, page, token)
			}
			if !errors.Is(err, inspect.ErrNoCluster) && !errors.Is(err, tunnel.ErrThisHost) {
				return err
			}
		}
		base, err := url.Parse(cmp.Or(o.url, localConsole))
		if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Hostname() == "" || base.User != nil {
			return errors.New("--url: use an http or https URL with no login in it, such as " + localConsole)
		}
		if err := cmp.Or(s.broker.Plaintext.Check(base, token != ""), s.broker.Plaintext.CheckProxy(base)); err != nil {
			return fmt.Errorf("--url: %w", err)
		}
		return o.open(cmd, base.Scheme+"://"+base.Host, page, token)
	}
	return cmd
}

// forward serves the console of a cluster's bridge on loopback, until the command is interrupted.
func (o consoleOptions) forward(cmd *cobra.Command, cluster *inspect.Cluster, fleet, page, token string) error {
	ctx := cmd.Context()
	bridge, err := tunnel.Find(ctx, cluster.Config, fleet, o.namespace)
	if err != nil {
		return err
	}
	if token == "" {
		if token, err = bridge.Token(ctx); err != nil {
			cmd.PrintErrln("The console will ask for its token:", show.Line(err.Error()))
		}
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(o.port))))
	if err != nil {
		return fmt.Errorf("--port: %w", err)
	}
	handler := bridge.Handler()
	if token == "" {
		handler, page = tunnel.Private(handler, page)
		cmd.PrintErrln("This address admits one browser.")
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	if err := o.open(cmd, "http://"+listener.Addr().String(), page, token); err != nil {
		return err
	}
	cmd.PrintErrln("Forwarding until Ctrl-C.")
	select {
	case <-ctx.Done():
		return nil
	case err := <-failed:
		return err
	}
}

// open prints the page's address, and opens it in a browser if stdout is a terminal.
func (o consoleOptions) open(cmd *cobra.Command, base, page, token string) error {
	ticket, err := o.askForTicket(cmd.Context(), base, token)
	if err != nil {
		return err
	}
	address := base + page
	if ticket != "" {
		address = base + "/signin?" + url.Values{"ticket": {ticket}, "next": {page}}.Encode()
		cmd.PrintErrln("This address signs in once, within a minute.")
	}
	fmt.Fprintln(cmd.OutOrStdout(), address)
	if _, terminal := terminalWidth(cmd.OutOrStdout()); !terminal || o.noBrowser {
		return nil
	}
	opener := map[string]string{"darwin": "open", "windows": "explorer"}[runtime.GOOS]
	// The browser outlasts this command.
	browser := exec.CommandContext(context.WithoutCancel(cmd.Context()), cmp.Or(os.Getenv("BROWSER"), opener, "xdg-open"), address)
	if err := browser.Start(); err != nil {
		cmd.PrintErrln("Open it in a browser, since none could be started:", show.Line(err.Error()))
		return nil
	}
	return browser.Process.Release()
}

// askForTicket trades the token for a one-time ticket, which keeps the token out of the browser's arguments and history.
// It also proves that the console answers. The ticket is empty if the console needs none, or if token is empty.
func (o consoleOptions) askForTicket(ctx context.Context, base, token string) (string, error) {
	tlsConfig, err := o.tls.Load()
	if err != nil {
		return "", fmt.Errorf("--url-ca-file: %w", err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, base+"/v1/tickets", nil)
	if err != nil {
		return "", err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	client := &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: tlsConfig, DisableKeepAlives: true}, Timeout: time.Minute,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return "", fmt.Errorf("no console answers: %w; start the bridge with --console-listen, and give that address as --url", err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10)) // a truncated body fails to parse below
	var answer struct{ Ticket string }
	switch status := response.StatusCode; {
	case status == http.StatusOK && json.Unmarshal(body, &answer) == nil:
		return answer.Ticket, nil
	case token == "" && (status == http.StatusUnauthorized || status/100 == 3): // the console, or a proxy, has its own sign-in page
		return "", nil
	case status == http.StatusUnauthorized:
		return "", errors.New("the console refuses the token: give that of the bridge's --console-token-file")
	}
	return "", fmt.Errorf("%s answers HTTP %d, and not as a console does: %s", base, response.StatusCode, input.Line(string(body), 300))
}
