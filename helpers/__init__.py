"""Translation with attention. These imports are the public names."""

import sys

# That command needs no tables or plots, which take a second to import.
if sys.orig_argv[1:4] != ["-m", "helpers", "translate"]:
    from helpers import agreement, analysis, decoding, lengths, plots
    from helpers.analysis import compare, my_runs
    from helpers.batching import collate, epoch_batches
    from helpers.building import build_model, new_translator
    from helpers.checks import check
    from helpers.config import Config
    from helpers.corpus import Corpus, load_multi30k, load_tatoeba
    from helpers.errors import UserError
    from helpers.extras.importing import load_corpus
    from helpers.extras.typist import Typist
    from helpers.handin import hand_in, version
    from helpers.metrics import course_bleu, course_tokens
    from helpers.model import Embedding, Model
    from helpers.optimisers import build_optimizer
    from helpers.parts import AuthorsDecoder, General, SoftSearch, recur
    from helpers.plots import plot_alignments, plot_attention, plot_layers, show_figure
    from helpers.rnnsearch import (
        Attention,
        Decoder,
        DeepOutput,
        Encoder,
        FirstState,
        GatedUnit,
        Seq2Seq,
        State,
    )
    from helpers.runs import Run, extend, find, load, run, run_all
    from helpers.study import Study
    from helpers.systems import (
        BASE,
        BEST,
        COMMON,
        COMPACT,
        PAPER,
        RNNENCDEC,
        RNNSEARCH,
        RNNSEARCH_AUTHORS,
        RNNSEARCH_SUBWORDS,
        SPANISH,
        TRANSFORMER,
        with_budget,
    )
    from helpers.tables import show_comparison, show_table
    from helpers.text import EOS, PAD, SOS, Pair, Subwords, Vocabulary
    from helpers.training import Trainer
    from helpers.translator import Translator, align, translate_sentence
