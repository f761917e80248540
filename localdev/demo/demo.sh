#!/usr/bin/env bash
# The story that `make demo` tells, on a stack of its own. Every step is checked.
# It needs werkbank, werkbank-dev, gosec, gotestsum, go, git, curl and tar on PATH. With STAY=1 it goes on in stay.sh.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
project=$here/testdata/shop
work=$(mktemp -d "${TMPDIR:-/tmp}/werkbank-demo.XXXXXX")
stack='' runner='' fleet=''

clean_up() {
	local status=$? pid
	for pid in $fleet; do
		kill -KILL "$pid" 2>/dev/null && wait "$pid" 2>/dev/null || true # Asked to stop, it would finish its job first.
	done
	for pid in $runner $stack; do
		kill "$pid" 2>/dev/null && wait "$pid" || true
	done
	if ((status != 0 && status != 130)); then
		echo "The demo failed. Its logs end:" >&2
		tail -n 15 "$work"/*.log >&2 || true
	fi
	rm -rf "$work"
}
trap clean_up EXIT
trap 'exit 130' INT TERM

step() { printf '\n== %s\n' "$1"; }

fail() {
	echo "demo: $1" >&2
	exit 1
}

# expect PATTERN COMMAND...: show what a command prints, which must match.
expect() {
	local pattern=$1 output
	shift
	output=$("$@") || fail "$* failed: $output"
	echo "$output"
	[[ $output =~ $pattern ]] || fail "expected $pattern"
}

# await SECONDS COMMAND...: wait until a command succeeds.
await() {
	local deadline=$((SECONDS + $1))
	shift
	until "$@"; do
		kill -0 "$stack" 2>/dev/null || fail "the stack has stopped"
		((SECONDS < deadline)) || fail "gave up waiting for: $*"
		sleep 0.1
	done
}

# enqueue ID: upload the project, and post a job to scan it.
enqueue() {
	local blob
	blob=$(git -C shop archive HEAD | werkbank blobs put -)
	printf 'POST /tenants/acme/jobs  %s with source %.19s...  ' "$1" "$blob"
	expect '"enqueued":true' curl -sS --noproxy '*' -H "Authorization: Bearer $WERKBANK_TOKEN" \
		"$WERKBANK_URL/api/v1/werkbank/tenants/acme/jobs" -d '{"job": {
			"id": "'"$1"'", "type": "gosec", "target_id": "acme/shop", "executor": "shell",
			"inputs": {"source": {"blob": "'"$blob"'"}}}}'
}

# gosec's SARIF does not mention code that it could not load, but its text report does.
scan='tar -xf inputs/source -C src && cd src &&
	gosec -no-fail -nosec -fmt sarif -out ../output/gosec.sarif -stdout -verbose text ./... >../gosec.txt &&
	! grep -A 2 "^Golang errors" ../gosec.txt'

# start_runner NAME LEASE COMMAND
start_runner() {
	WERKBANK_TOKEN=$(cat data/runner-token) werkbank runner --id "$1" --lease-ttl "$2" --run "gosec=$3" \
		--executor shell --poll-interval 200ms --work-dir jobs "${sandbox[@]}" 2>"$1.log" &
	runner=$!
}

commit() { git -C shop add --all && git -C shop commit --quiet --message "$1"; }

# scan_shop CODE FLAGS...: scan the checkout as a pipeline would, which must end with this exit code.
scan_shop() {
	local status=0
	echo "\$ werkbank scan --type gosec ${*:2}"
	(cd shop && werkbank scan --type gosec --timeout 10m "${@:2}") >scan.log 2>&1 || status=$?
	sed -n '/^scan-[a-z0-9]* succeeded/,$p' scan.log # what follows gosec's own log
	((status == $1))
}

ready() { grep -q 'Werkbank is ready' stack.log; }
running() { [[ $(werkbank jobs get scan-1) =~ Status\ +running ]]; }
swept() { sweep=$(werkbank sweep) && [[ $sweep != "0 requeued"* ]]; }
history_of() { werkbank jobs get "$1" | grep -o '#[0-9].*'; }

cd "$work"
cp -R "$project" shop
# Your own settings must not reach the demo, nor the demo your data.
unset "${!WERKBANK_@}" "${!GIT_@}" MONGODB_URI MONGODB_DATABASE GITHUB_ACTIONS GITLAB_CI
export GIT_CONFIG_GLOBAL=$work/gitconfig GIT_CONFIG_NOSYSTEM=1
git config --global user.name Demo
git config --global user.email demo@example.com
git -C shop init --quiet --initial-branch main
git -C shop remote add origin https://gitea.example.com/acme/shop.git # It only names the target and makes the links.
commit "Open the shop"

step "Start the stack: MongoDB, S3 and the real Lambda binaries"
: >stack.log
werkbank-dev --listen 127.0.0.1:0 --data-dir data --sweep-every 0s >>stack.log 2>&1 &
stack=$!
await 900 ready # the first time, it may have to install MongoDB
WERKBANK_URL=$(awk '$1 == "URL" { print $2 }' stack.log)
WERKBANK_TOKEN=$(cat data/admin-token)
export WERKBANK_URL WERKBANK_TOKEN WERKBANK_TENANT=acme
echo "ready at $WERKBANK_URL"

# The demo scans only its own code, so its jobs may share your Go build cache, which saves a minute.
sandbox=(--allow-read "$(go env GOROOT)" --allow-read "$here"
	--env "GOCACHE=$(go env GOCACHE)" --allow-write "$(go env GOCACHE)"
	--env "GOFLAGS=$(go env GOFLAGS)" --env "CGO_ENABLED=$(go env CGO_ENABLED)")
# A runner with a made-up token stops at its first poll, or sooner if this machine cannot confine commands.
if [[ $(WERKBANK_TOKEN=made-up werkbank runner --executor none --run none=true 2>&1) == *--no-sandbox* ]]; then
	echo "This machine cannot confine commands, so the demo's runners get --no-sandbox."
	sandbox+=(--no-sandbox)
fi

source "$here/nights.sh"
step "Schedule a daily test of a conveyor's PLC, for a minute from now"
WERKBANK_TENANT=initech expect 'nightly runs next at' plan_first_night

step "Meanwhile, upload a Go project and enqueue a gosec scan"
enqueue scan-1

step "runner-1 takes the job and is killed; the sweep takes it back"
start_runner runner-1 3s "$scan && sleep 600" # so that it cannot finish first
await 60 running
kill -KILL "$runner"
wait "$runner" 2>/dev/null || true
runner=''
await 60 swept
echo "$sweep"

step "runner-2 finishes it"
start_runner runner-2 60s "$scan"
expect 'succeeded: 4 new' werkbank jobs wait scan-1 --timeout 10m
expect 'runner-1: lapsed.*runner-2: succeeded' history_of scan-1
expect 'open +G402' werkbank findings list --target acme/shop

step "Fix payment.go and scan again"
sed 's/InsecureSkipVerify: true/MinVersion: tls.VersionTLS13/' "$project/payment.go" >shop/payment.go
commit "Verify the payment service's certificate"
expect 'succeeded: 0 new, 3 seen, 0 reopened, 1 fixed' scan_shop 0
expect 'fixed +G402' werkbank findings list --target acme/shop

step "A pull request copies the old SQL flaw; it is refused for the copy alone"
git -C shop switch --quiet --create forget-customers
{
	head -n 4 "$project/orders.go"
	tail -n +5 "$project/orders.go" | sed 's/cancelOrders/forgetCustomer/'
	tail -n +4 "$project/orders.go"
} >shop/orders.go
commit "Forget a customer"
expect 'proposal pr/1.*G202 +orders.go:6 .*werkbank: the gate fails: 1 open finding of' \
	scan_shop 3 --pr 1 --fail-on medium

step "A reviewer accepts the copy, and the pull request passes"
copy=$(awk '$1 == "Blocks:" { print $2 }' scan.log)
expect accepted werkbank findings triage "$copy" --as accepted --note "Only staff can call it."
expect 'The gate passes' scan_shop 0 --pr 1 --fail-on medium

step "It is merged, and its verdict comes along"
git -C shop switch --quiet main
git -C shop merge --quiet --no-ff --no-edit forget-customers
expect 'succeeded: 1 new, 3 seen.*open +G202 +orders.go:11 .*accepted +G202 +orders.go:6 ' scan_shop 0
merged=$(awk '$3 == "accepted" { print $1 }' scan.log)
expect "Only staff can call it.*/acme/shop/src/commit/$(git -C shop rev-parse HEAD)/orders.go#L6" \
	werkbank findings get "$merged"

WERKBANK_TENANT=initech test_nights

if [[ ${STAY:-} == 1 ]]; then
	source "$here/stay.sh"
fi
