package pki

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/outvane/outvane/internal/input"
)

func TestAListAsPeopleSaveIt(t *testing.T) {
	const want = "pi-7 map[rack-no:3 site:lyon]; pi-8 map[]; "
	for _, text := range []string{
		"pi-7 site=lyon rack-no=3\npi-8",
		"# Lyon, and Oslo\r\n\r\n  pi-7\tsite=lyon,rack-no=3  # by the door\r\npi-8  \r\n",
		"pi-7, site=lyon, rack-no=3\rpi-8\r",
		"name,site,rack-no\npi-7,lyon,3\npi-8\n",
		"Site;Device Name;Rack No;\r\nlyon;pi-7;3;\r\n;;;\r\n;pi-8;;\r\n",
		"\"Hostname\"\t\"site\"\t\"rack no\"\n\"pi-7\"\t\"lyon\"\t\"3\"\n\"pi-8\"\t\t\n",
		"name, site, rack-no\npi-7\u00a0, \"lyon\", 3\npi-8, ,",
		"sep=;\nname;site;rack-no\npi-7;lyon;3\npi-8\n",
		"#,Name,Site,Rack No\n1,pi-7,lyon,3\n2,pi-8,,\n",
		"# Lyon, devices\n#Town;Name;Site;Rack No;# Notes\nOrléans;pi-7;lyon;3;by the door\n# these are spare; do not ship\n;pi-8\n",
		"name,site,rack-no\npi-7,lyon,3\n#pi-9,oslo,4\npi-8\n",
		"#Device ID,Hostname,Site,Rack No\n1001,pi-7,lyon,3\n1002,pi-8\n",
		"Our fleet,,\n,,\nExported 2026-03-01,,\nName,Site,Rack No\n,,\nPI-7,lyon,3\n\nPi-8,,\n",
		"Devices\n\nsite;name;rack-no\nlyon;pi-7;3\n;pi-8\n",
		"Devices, of Lyon and Oslo\n#\tHOSTNAME\tSITE\tRACK NO\n1\tPI-7\tlyon\t3\n2\tPI-8\n",
		"inventory,,\nname,site,rack-no\npi-7,lyon,3\npi-8\n",
		"name,site,rack-no,#role\npi-7,lyon,3,host\npi-8,,,\"two\nlines\"\n",
		"PI-7 site=lyon rack-no=3\nPI-8",
	} {
		list, err := ParseList([]byte(text))
		var got string
		for _, r := range list.Requests {
			got += fmt.Sprint(r.Name, " ", r.Labels, "; ")
		}
		if err != nil || got != want {
			t.Errorf("%q: got %q and %v", text, got, err)
		}
	}
}

func TestABadListNamesTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                                "names no device",
		"name,site\n":                     "names no device",
		"a\n\nb\na":                       "line 4: a is on line 1 too",
		"a\nPi_8":                         `line 2: "pi_8" is not a valid name`,
		"a\nbridge_default":               "line 2: ",
		"a b":                             `line 1: "b" has no '='`,
		"Our fleet\na\nb":                 "with no headings needs a #",
		"Kiosks\nalpha\nbeta":             `line 1: is "Kiosks" a heading or a device?`,
		"PI-7\nname\npi-8":                `line 1: is "PI-7" a title or a device?`,
		"name,site\nA,x\nname,site\nb,y":  `line 2: is "A,x" a title or a device?`,
		"name\npi-7\nPI-7":                "line 3: pi-7 is on line 2 too",
		"name,#notes\na,\"5 inch\nb,\nc,": `line 2: has a " that is not closed`,
		"Title\nName,Hostname\nLobby,a":   `line 2: the devices' names could be under "Name" or "Hostname"`,
		"Device ID,Node\n1001,a":          `could be under "Device ID" or "Node"`,
		"name,site\na,x\nname":            `line 3: "name" looks like a heading`,
		"name,rack\na,1\nTotal,1":         `line 3: "Total" looks like a row of sums`,
		"name,site\na,lyon,3":             `line 2: "3" is in a column with no heading`,
		"name,site\n,lyon":                "line 2: has no device's name",
		"name,site\na,New York":           `line 2: "site=New York" is not a valid label`,
		"name,site,Site\na,x,y":           "given twice",
		"name,site\na,Building #2":        "is not a valid label",
		"site,name\nlyon,a\n#N/A,b":       `line 3: "#N/A,b" starts with #`,
		"rack,name\n#1,a\n#2,b":           `line 2: "#1,a" starts with #`,
		"name,site\n#REF!,lyon\nb,oslo":   `line 2: "#REF!,lyon" starts with #`,
		"Device ID,Hostname\n1001,a":      `line 1: the devices' names could be under "Device ID" or "Hostname"`,
		"name,Name\na,b":                  `could be under "name" or "Name"`,
		"serial\nab\ncd":                  `line 1: is "serial" a heading or a device?`,
		"\nkiosks\nab12\nab13":            `line 2: is "kiosks" a heading or a device?`,
		"Name;Site\na;Orléans":            "a-z, A-Z",
		"Name;Région\na;centre":           "to leave the column out, put a # before its heading",
	} {
		if _, err := ParseList([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestNoLineOfAListIsLeftOutInSilence(t *testing.T) {
	list, err := ParseList([]byte("Our fleet,\n\nname,#notes\n#pi-9,spare\npi-7,\"\npi-8,\"\n"))
	want := []string{
		`line 1 is left out, as a title: "Our fleet"`, `line 4 is left out, as a comment: "#pi-9,spare"`,
		"lines 5 to 6 are one row, since a quoted cell spans them",
	}
	if err != nil || !slices.Equal(list.Notes, want) {
		t.Errorf("got %q and %v", list.Notes, err)
	}
}

func FuzzParseList(f *testing.F) {
	for _, seed := range []string{"a b=c\nd", "name;x\n\"a\";1", "#\n,,\n", "host\t\n\"\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		list, _ := ParseList(text)
		for _, r := range list.Requests {
			if input.CheckName(r.Name) != nil || checkLabels(r.Labels) != nil {
				t.Errorf("took %+v", r)
			}
		}
	})
}

func FuzzParseHosts(f *testing.F) {
	for _, seed := range []string{"Broker.example.com.", "[::1]:8883", "mqtts://192.0.2.7/", "a\nlistener 1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// A host goes into mosquitto.conf and a URL as it is.
		if hosts, _, err := parseHosts([]string{text}); err == nil && strings.Trim(hosts[0], "abcdefghijklmnopqrstuvwxyz0123456789.:-") != "" {
			t.Errorf("took %q", hosts)
		}
	})
}

func FuzzParseLedger(f *testing.F) {
	f.Add([]byte(`{"format":1,"hosts":["a"],"identities":{"a":{"role":"device","serials":["AQ=="]}}}`))
	f.Add([]byte(`{"hosts":["a"],"identities":{"a":null}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		if l, err := parseLedger(text); err == nil {
			if _, err := (&Authority{ledger: l}).acl().Render(); err != nil || l.url() == "" {
				t.Error(err)
			}
		}
	})
}
