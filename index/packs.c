/* A value is its records, and then where each of PACK_RECORDS ends. */
#include "index/packs.h"

static void flush(struct packer *packer)
{
    for (; packer->count < PACK_RECORDS; packer->count++)
        packer->ends[packer->count] = (uint32_t)packer->bytes.len;
    buf_add(&packer->bytes, packer->ends, sizeof packer->ends);
    if (!packer->bytes.failed)
        volume_put(packer->writer, packer->key, packer->bytes.data, packer->bytes.len);
    packer->key++;
    packer->bytes.len = packer->count = 0;
}

void packer_add(struct packer *packer, struct text record)
{
    if (record.len)
        buf_add(&packer->bytes, record.data, record.len);
    packer->ends[packer->count++] = (uint32_t)packer->bytes.len;
    if (packer->count == PACK_RECORDS)
        flush(packer);
}

void packer_end(struct packer *packer)
{
    if (packer->count)
        flush(packer);
    buf_free(&packer->bytes);
}

bool packs_get(struct volume *volume, uint64_t first_key, uint64_t block, struct text *record)
{
    uint32_t ends[PACK_RECORDS];
    struct text value;
    if (!volume || !volume_get(volume, first_key + block / PACK_RECORDS, &value) ||
        value.len < sizeof ends)
        return false;
    memcpy(ends, value.data + value.len - sizeof ends, sizeof ends);
    uint32_t number = block % PACK_RECORDS, start = number ? ends[number - 1] : 0;
    if (start >= ends[number] || ends[number] > value.len - sizeof ends)
        return false;
    *record = (struct text){value.data + start, ends[number] - start};
    return true;
}
