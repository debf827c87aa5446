#include "formats/xlsx/shelf.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/util.h"

enum { MOST_BOOKS = 8, LEAST_ROOM = 8 << 20 };

static struct {
    pthread_mutex_t lock;
    struct lent_book *books[MOST_BOOKS]; /* the oldest first */
    size_t count;
    uint64_t size, room;
} shelf = {PTHREAD_MUTEX_INITIALIZER, .room = LEAST_ROOM};

static void discard(struct lent_book *lent)
{
    strings_close(&lent->strings);
    book_close(&lent->book);
    buf_free(&lent->looks);
    free(lent);
}

static struct lent_book *take_at(size_t at)
{
    struct lent_book *lent = shelf.books[at];
    memmove(&shelf.books[at], &shelf.books[at + 1], (--shelf.count - at) * sizeof(void *));
    shelf.size -= lent->size;
    return lent;
}

static struct lent_book *take_version(dev_t device, const struct stamp *stamp)
{
    struct lent_book *found = NULL;
    pthread_mutex_lock(&shelf.lock);
    for (size_t at = shelf.count; !found && at--;)
        if (shelf.books[at]->device == device && stamp_equal(&shelf.books[at]->stamp, stamp))
            found = take_at(at);
    pthread_mutex_unlock(&shelf.lock);
    return found;
}

static int open_book(const struct input *file, struct lent_book **opened, struct error *err)
{
    struct lent_book *lent = calloc(1, sizeof *lent);
    if (!lent)
        return fail_memory(err);
    lent->book.file = file;
    int rc = book_open(&lent->book, err);
    if (rc)
        discard(lent);
    *opened = rc ? NULL : lent;
    return rc;
}

int shelf_borrow(const struct input *file, struct lent_book **book, struct error *err)
{
    struct stat status = {0};
    const bool is_whole =
        stamp_stat(file->fd, &status) == 0 && (uint64_t)status.st_size == file->size;
    const struct stamp stamp = stamp_of(&status);
    if ((*book = is_whole ? take_version(status.st_dev, &stamp) : NULL)) {
        (*book)->book.file = file;
        strings_resume(&(*book)->strings);
        return 0;
    }
    int rc = open_book(file, book, err);
    if (rc || !is_whole || (*book)->book.sheet_count < 2 || stamp_is_recent(&stamp))
        return rc;
    /* Only what is read once the stamp has settled may be kept. Settling may write the file back,
     * so it is left until the book has proved to be sound and worth keeping. */
    discard(*book);
    *book = NULL;
    stamp_settle(file->fd, &stamp);
    if ((rc = open_book(file, book, err)))
        return rc;
    (*book)->may_be_kept = true;
    (*book)->device = status.st_dev;
    (*book)->stamp = stamp;
    return 0;
}

/* With the lock held. False if the book is too large even without its strings. */
static bool shelve(struct lent_book *lent)
{
    lent->size = book_size(&lent->book) + lent->looks.capacity;
    if (lent->size > shelf.room)
        return false;
    lent->size += strings_set_aside(&lent->strings, shelf.room - lent->size);
    lent->book.file = NULL;
    while (shelf.count == MOST_BOOKS || shelf.size + lent->size > shelf.room)
        discard(take_at(0));
    shelf.books[shelf.count++] = lent;
    shelf.size += lent->size;
    return true;
}

void shelf_give_back(struct lent_book *book, bool has_failed)
{
    if (!book)
        return;
    pthread_mutex_lock(&shelf.lock);
    const bool is_kept = book->may_be_kept && !has_failed && shelve(book);
    pthread_mutex_unlock(&shelf.lock);
    if (!is_kept)
        discard(book);
}

void shelf_clear(uint64_t room)
{
    pthread_mutex_lock(&shelf.lock);
    while (shelf.count)
        discard(take_at(0));
    shelf.room = MAX(room, LEAST_ROOM);
    pthread_mutex_unlock(&shelf.lock);
}
