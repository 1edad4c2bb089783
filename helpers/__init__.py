"""Translation with attention. These names are the public interface; the rest may change."""

from helpers.config import PAPER, RNNSEARCH, Config
from helpers.corpus import Corpus, Pair, load_multi30k
from helpers.errors import UserError
from helpers.experiments import extend, run
from helpers.plots import plot_attention
from helpers.recipes import build_model
from helpers.records import Run, load
from helpers.rnnsearch import Attention, Decoder, Encoder, Seq2Seq
from helpers.text import Vocabulary
from helpers.translator import Translator, translate_sentence

__all__ = [
    "PAPER",
    "RNNSEARCH",
    "Attention",
    "Config",
    "Corpus",
    "Decoder",
    "Encoder",
    "Pair",
    "Run",
    "Seq2Seq",
    "Translator",
    "UserError",
    "Vocabulary",
    "build_model",
    "extend",
    "load",
    "load_multi30k",
    "plot_attention",
    "run",
    "translate_sentence",
]
