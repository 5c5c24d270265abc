"""The figures in docs/radio.md: how true `--radio sim` is to the SNR asked for, and its cost."""

import time
from contextlib import closing

import numpy as np

from semlink import modem
from semlink.burst import MAX_BURST_SYMBOLS
from semlink.radio import open_radio

SEEDS, CALLS = range(5), 10


def main() -> None:
    sent = np.exp(2j * np.pi * np.random.default_rng(0).random(MAX_BURST_SYMBOLS))
    bursts = [modem.wrap(sent, sequence=number) for number in range(2)]
    print("asked_db  arrived  measured_db  true_db  cpu_ms for two full bursts")
    for snr_db in (-10, -6, -4, -2, 0, 10, 20, 30, 40):
        arrivals, costs_s = [], []
        for seed in SEEDS:
            with closing(open_radio("sim", snr_db=snr_db, seed=seed)) as radio:
                for _ in range(CALLS):
                    started_s = time.process_time()
                    arrivals += radio.carry(bursts)
                    costs_s.append(time.process_time() - started_s)
        found = [arrival for arrival in arrivals if arrival]
        measured_db = true_db = np.nan
        if found:
            measured_db = np.mean([arrival.snr_db for arrival in found])
            true_db = -10 * np.log10(np.mean([np.var(a.symbols - sent) for a in found]))
        print(
            f"{snr_db:8}  {len(found) / len(arrivals):7.0%}  {measured_db:11.2f}  {true_db:7.2f}"
            f"  {1e3 * np.median(costs_s):6.1f}"
        )


if __name__ == "__main__":
    main()
