enabled: true
db: "%n.db"
period: 1s
labels: {role: web, release: "2.4"}
families:
  cache: on
  "net.*": off
trace: incidents
ring_size: 64KiB
ignore_first: 3
pmu:
  events: [task-clock, "cycles:u"]
  sample: cpu-clock@99
incidents:
  slower_than: {cache.get: 5ms}
  before: &wait 2s
  after: *wait
