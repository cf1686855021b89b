package webhooks

import (
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster/muster/api"
	"github.com/muster/muster/events"
)

func TestGuard(t *testing.T) {
	allowed := guard{netip.MustParsePrefix("10.1.0.0/16"), netip.MustParsePrefix("fd00:1::/32")}
	for want, addresses := range map[bool]string{
		true: "8.8.8.8 172.32.0.1 100.128.0.1 2606:4700::1 ::ffff:8.8.8.8 64:ff9b::808:808 10.1.2.3 ::ffff:10.1.2.3 fd00:1::1",
		false: `127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.2.0.1 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 168.63.129.16 192.0.0.192
			198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1 ::ffff:127.0.0.1 ::ffff:169.254.169.254 fe80::1 fe80::1%eth0 fec0::1
			fd00:ec2::254 ff02::1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1::1 2001::1 2001:db8::1%eth0`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			if got := allowed.permits(netip.MustParseAddr(address)); got != want {
				t.Errorf("permits(%s) = %v", address, got)
			}
		}
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for value, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-5": 0, "120": 2 * time.Minute, "99999999999999999999": maxRetryAfter,
		"Tue, 01 Jan 2030 00:10:00 GMT": 10 * time.Minute, "Mon, 01 Jan 2029 00:00:00 GMT": 0, "Fri, 31 Dec 9999 00:00:00 GMT": maxRetryAfter,
	} {
		if got := retryAfter(value, now); got != want {
			t.Errorf("%q gives %s, want %s", value, got, want)
		}
	}
}

func TestRetriesSpreadOverAboutADay(t *testing.T) {
	policy, failed := DefaultPolicy(), answer{status: http.StatusInternalServerError, err: errors.New("failed")}
	var total time.Duration
	for try := 1; try <= len(policy.Retries); try++ {
		total += policy.judge(failed, try).retryIn
	}
	if total < 18*time.Hour || total > 30*time.Hour {
		t.Errorf("the tries take %s", total)
	}
	if one, other := policy.judge(failed, 9), policy.judge(failed, 9); one == other {
		t.Errorf("two events both wait %s", one.retryIn)
	}
	if last := policy.judge(failed, len(policy.Retries)+1); last != (verdict{}) {
		t.Errorf("after the last try: %+v", last)
	}
}

func TestDeliveryDoesNotFeedOnItself(t *testing.T) {
	if got := CloudEvents().selected([]string{"webhook.*"}); !slices.Equal(got, []events.Type{events.TypeWebhookDisabled}) {
		t.Errorf("webhooks are sent %q", got)
	}
}

func TestHistoryKeepsFailuresAmongSuccesses(t *testing.T) {
	var h history
	for i := range 10 * keptAttempts {
		h.add(api.WebhookAttempt{Delivered: i > 0})
	}
	if got, _ := h.read(); len(got) != keptAttempts+1 || got[keptAttempts].Delivered {
		t.Errorf("it holds %d attempts", len(got))
	}
}
