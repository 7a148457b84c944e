package promises

import "net/url"

// WholeHistory asks the query API for every point of every device, however old the recording has become.
var WholeHistory = "/api/v1/query?query=" + url.QueryEscape(`{device!=""}[25y]`)
