package paymentwebhooks

import (
	"encoding/json"
	"regexp"
	"time"
	"unicode/utf8"
)

// Event is a CloudEvents 1.0 event.
type Event struct {
	// ID is the same on every retry and redelivery: deduplicate by it.
	ID              string    `json:"id"`
	SpecVersion     string    `json:"specversion"`
	Source          string    `json:"source"`
	Type            string    `json:"type"`
	Subject         string    `json:"subject,omitempty"`
	Time            time.Time `json:"time"`
	DataContentType string    `json:"datacontenttype"`
	Version         int       `json:"version"`
	// MerchantID says whose event it is. Only an endpoint with children gets it.
	MerchantID string `json:"merchantid,omitempty"`
	// Test is true on pings and samples. Answer 2xx and do not act.
	Test bool `json:"test,omitempty"`
	// Data keeps the publisher's bytes. Unmarshal it into the struct for Type and Version.
	Data json.RawMessage `json:"data"`
}

var leadingIDForm = regexp.MustCompile(`^\{"id":"(` + uuidPattern + `)"`)

// leadingID reads the id that every event starts with, without a JSON parser.
func leadingID(body []byte) string {
	if match := leadingIDForm.FindSubmatch(body); match != nil {
		return string(match[1])
	}
	return ""
}

func parseEvent(body []byte) (*Event, error) {
	var event Event
	if !utf8.Valid(body) || json.Unmarshal(body, &event) != nil {
		return nil, ErrMalformedBody.because("the body is signed, but is not a JSON event in UTF-8")
	}
	return &event, nil
}
