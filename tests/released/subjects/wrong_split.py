"""Claims the zigzag layout and splits contiguously, so that there are failures to save as known."""

from cplab_subject import Batch, Call, Subject

subject = Subject("wrong-split")


@subject.sharding(layout="zigzag")
def zigzag(batch: Batch, call: Call) -> Batch:
    return {name: values.tensor_split(call.cp, dim=1)[call.rank] for name, values in batch.items()}


subject.serve()
