"""Named sets of settings. A preset is one column of a table, and `-` leaves a setting at its default.

docs/papers.md maps the presets of BiDAF and QANet to the two reports.
"""

import json

from qa.config.settings import Settings

_BIDAF = """
                        bidaf     bidaf_char  bidaf_char_fusion
model.name              bidaf     bidaf       bidaf
model.characters        -         true        true
model.fusion            -         -           true
optimizer.name          adadelta  adadelta    adadelta
optimizer.lr            0.5       0.5         0.5
optimizer.eps           1e-6      1e-6        1e-6
optimizer.weight_decay  0.0       0.0         0.0
optimizer.warmup        0         0           0
batch_size              64        64          64
average_decay           0.999     0.999       0.999
max_answer              15        15          15
"""
_QANET = """
                     qanet_small  qanet_medium  qanet_original  qanet_layer_dropout
model.name           qanet        qanet         qanet           qanet
model.heads          2            4             -               -
model.blocks         3            5             -               -
model.layer_dropout  -            -             -               0.1
batch_size           64           -             -               -
accumulation         -            -             2               2
"""
# Le's ladder: each rung adds something to the one before.
_LE = """
                              le_simple     le_residual  le_qanet_output  le_stacked  le_multi_head  le_full
model.name                    qanet         qanet        qanet            qanet       qanet          qanet
model.characters              false         false        false            false       false          false
model.heads                   1             1            1                1           4              4
model.blocks                  1             1            1                4           4              6
model.convolutions            2             2            2                2           2              4
model.repeat_position         false         true         true             true        true           true
model.embedding_convolutions  2             2            2                2           2              -
model.layer_norm              false         false        false            false       false          -
model.dropout                 0.0           0.0          0.0              0.0         0.0            -
model.word_dropout            0.0           0.0          0.0              0.0         0.0            -
model.share_encoder           false         false        false            -           -              -
model.output                  bidaf         bidaf        -                -           -              -
model.residuals               feed_forward  -            -                -           -              -
optimizer.name                adadelta      adadelta     adadelta         -           -              -
optimizer.lr                  0.5           0.5          0.5              -           -              -
optimizer.eps                 1e-6          1e-6         1e-6             -           -              -
optimizer.weight_decay        0.0           0.0          0.0              -           -              -
optimizer.warmup              0             0            0                -           -              -
"""
# The switches were chosen in runs of at most 24,000 examples, which cannot show one that helps only late. In one such
# run of each variant of `bidaf_fast`, `overlap` lowered NLL by 0.37, `word_shape` by 0.13, and Muon and the falling
# rate by 0.1 each. On two EPYC cores, a second lane raised `bidaf_swapped` from 156 to 220 examples a second.
# In a short run, dropout between layers only slows learning. A crop of 63 and the null token need no padding.
# Over an epoch or more, the noise of small batches at a high rate holds the loss up. The longer the run, the more so.
_FAST = """
                             bidaf_fast bidaf_cropped bidaf_long bidaf_swapped qanet_fast qanet_cropped qanet_steady
model.name                   bidaf      bidaf         bidaf      bidaf         qanet      qanet         qanet
model.width                  64         64            96         96            64         64            64
model.characters             false      false         false      false         false      false         false
model.match                  true       true          true       true          true       true          true
model.overlap                true       true          true       true          true       true          true
model.word_shape             true       true          true       true          true       true          true
model.answerability          true       true          true       true          true       true          true
model.dropout                0.0        0.0           0.1        0.1           0.0        0.0           0.0
model.word_dropout           0.1        0.1           0.15       0.15          0.1        0.1           0.1
model.fusion                 true       true          true       true          -          -             -
model.layers                 1          1             1          1             -          -             -
model.question_words         -          true          true       true          -          true          true
model.question_gate          -          true          true       true          -          true          true
model.conditioned_end        -          true          true       true          -          true          true
model.heads                  -          -             -          -             2          2             2
model.blocks                 -          -             -          -             1          1             1
model.position_scale         -          -             -          -             0.3        0.3           0.3
model.final_norm             -          -             -          -             true       true          true
model.passes                 -          -             -          -             -          2             2
model.embedding_convolutions -          -             -          -             -          2             2
model.position               -          -             -          -             -          false         false
model.share_passes           -          -             -          -             -          -             false
optimizer.name               muon       muon          muon       muon          muon       muon          muon
optimizer.lr                 0.01       0.01          7e-3       7e-3          0.01       0.01          8e-3
optimizer.weight_decay       0.05       0.05          0.05       0.08          0.05       0.05          0.05
optimizer.warmup             1000       1000          1000       1000          1000       1000          1000
optimizer.schedule           linear     linear        linear     linear        linear     linear        linear
batch_size                   32         32            96         144           32         32            64
average_decay                0.999      0.999         0.999      0.999         0.999      0.999         0.999
max_answer                   auto       auto          auto       auto          auto       auto          auto
windows                      true       true          true       true          true       true          true
epochs                       2          2             6.5        10.25         2          2             2
crop                         -          63            63         63            -          63            63
precision                    -          fastest       fastest    fastest       -          -             -
name_swaps                   -          -             -          0.35          -          -             -
lanes                        -          -             -          2             -          -             -
"""
# This is laid over `qanet_steady`. The search benchmarks/studies/best_qanet.yaml chose the shape, and the rest is set
# by hand. That search tuned the rate to 0.013 for half an epoch, and longer runs have wanted lower rates.
_SEARCHED = """
                        qanet_searched
model.width             96
model.heads             4
model.blocks            3
model.dropout           0.1
model.word_dropout      0.15
optimizer.lr            6e-3
optimizer.weight_decay  0.08
batch_size              128
epochs                  9
precision               fastest
name_swaps              0.35
"""
# `fine_tune` trains whichever model `start_from` names.
_FINE_TUNING = """
                        fine_tune   transformer
model.name              -           transformer
optimizer.name          adamw       adamw
optimizer.lr            1e-3        5e-5
optimizer.beta1         0.9         0.9
optimizer.weight_decay  0.01        0.01
optimizer.clip          1.0         1.0
optimizer.warmup        100         100
optimizer.schedule      late_decay  late_decay
batch_size              16          16
average_decay           0.99        0.99
max_answer              auto        auto
windows                 true        true
empty_windows           2           2
epochs                  3           2
max_context             -           320
"""


def _columns(table: str) -> dict[str, Settings]:
    names, *rows = (line.split() for line in table.strip().splitlines())
    presets: dict[str, Settings] = {name: {} for name in names}
    for setting, *cells in rows:
        for name, cell in zip(names, cells, strict=True):
            if cell != "-":
                presets[name][setting] = json.loads(cell) if cell[0].isdigit() or cell in ("true", "false") else cell
    return presets


PAPER_PRESETS = _columns(_BIDAF) | _columns(_QANET) | _columns(_LE)
PRESETS = PAPER_PRESETS | _columns(_FAST) | _columns(_FINE_TUNING)
PRESETS |= {name: PRESETS["qanet_steady"] | changes for name, changes in _columns(_SEARCHED).items()}
